#!/bin/bash
# credit-loops.sh ENGINE [loop|none]: `madlab check` and ibdmchk agree on whether the routes of this
# engine of OpenSM, or those of `builtin`, have a credit loop. If a verdict is given, it is that.
. "$TESTS/outside/lib.sh"

engine=$1
export OSM_CACHE_DIR=. OSM_TMP_DIR=.
case $engine in
builtin) ;;
minhop) options=(-R minhop) ;;
updn)
    # It finds no roots by itself where there is no tree, and then falls back to minhop.
    madlab discover | awk -F '[=(]' '/^switchguid/ && !seen++ { print $2 }' >roots
    options=(-R updn -a roots)
    ;;
*) options=(-Q -R "$engine") ;;
esac
if [ "$engine" != builtin ]; then
    opensm -d 2 -f opensm.log "${options[@]}" >opensm.out 2>&1 &
    await 'SUBNET UP' cat opensm.log
    expect "$engine tables configured" cat opensm.log
fi
madlab check >found || [ $? = 1 ]
timeout 250 dump_fts -a -n >tables
if [ "$engine" != builtin ]; then
    kill $!
    wait
fi

count 0 '^(incomplete|no-master|unreachable|forwarding-loop)' cat found
expect '^[0-9]+ nodes' cat found
ours=none
if grep -q '^credit-loop' found; then ours=loop; fi
[ "$ours" = "${2:-$ours}" ] || fail "the verdict is not $2: $(cat found)"

# The tables hold no SLs, so ibdmchk cannot judge an engine that relies on them.
case $engine in dfsssp | lash) exit ;; esac

# ibdmchk reads the cabling as OpenSM writes it. A further sweep keeps the LIDs.
timeout 250 opensm --once -D 0x43 -f dump.log >dump.out
# dump_fts takes a port above 127 for a negative number, which it shows only with -a.
awk '/^Unicast/ { sub(/.* guid /, ""); print "dump_ucast_routes: Switch " $1; next }
    /^0x/ && $2 % 256 != 255 { printf "%s : %03d  : 00   : yes\n", $1, $2 % 256 }' tables >fdbs
: >mcfdbs
# Debian's ibdmchk crashes as it exits, after its report.
timeout 250 ibdmchk -s opensm-subnet.lst -f fdbs -m mcfdbs >theirs 2>&1 || true
case $ours in
loop) expect 'credit loops in routing|Found credit loop' cat theirs ;;
none) expect 'no credit loops found' cat theirs ;;
esac
echo "$ours"
