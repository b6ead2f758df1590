#!/bin/bash
# installed.sh MADLAB [MANUAL]: an installed program does a little of each of its jobs, with no checkout.
#
# It runs as an ordinary user, in an empty directory and an empty environment, and its input files
# come from the stock tools. MANUAL is a package's copy of the README, docs and examples.
# shellcheck disable=SC2016
. "$(dirname "$0")/lib.sh"

hosts() {
    count 32 '^Ca' madlab exec -- ibnetdiscover
    local host=(--generate 'rail:4,8' --on node0003)
    count 8 '^mlx5_' madlab exec "${host[@]}" -- ibstat -l
    expect 'node0003 mlx5_4' madlab exec "${host[@]}" -- smpquery -C mlx5_4 -D nodedesc 0
    count 8 'PORT_ACTIVE' madlab exec "${host[@]}" -- ibv_devinfo
    expect '^hfi1_0' madlab exec --opa -- ibstat -l
    expect '^smi0:1' madlab exec --generate star:2 --profile connectx-8 -- madlab ports
    expect '^7$' madlab exec -- sh -c 'madlab counters set node0001 PortRcvErrors=7 &&
        cat /sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_errors'
}

static_programs() {
    cat >state.c <<'END'
#include <stdio.h>
int main(void) {
    char state[32];
    FILE *file = fopen("/sys/class/infiniband/mlx5_0/ports/1/state", "r");
    return !file || !fgets(state, sizeof state, file) || puts(state) < 0;
}
END
    cc -static state.c -o state
    expect ACTIVE madlab exec -- ./state
    expect ACTIVE madlab exec --intercept syscalls -- sh -c 'env -i ./state'
    expect leaf001 madlab exec --intercept syscalls -- smpquery -D nodedesc 0,1
}

firmware() {
    expect impostor madlab exec -- sh -c 'madlab answer add --at "leaf*" --attr node-description --set NodeString=impostor &&
        smpquery -D nodedesc 0,1'
    expect XYZ12345 madlab exec -- sh -c 'madlab cable set leaf001:5 VendorSN=XYZ12345 && madlab send cable-info --to spine001:1'
    expect row2-top madlab exec -- sh -c 'madlab node set leaf002 --description row2-top && saquery NR'
    expect 'XmtDataSL0' madlab exec -- perfquery -X
    expect 'fw_version' madlab exec -- vendstat -N 1
    expect 'Threshold' madlab exec -- ibccquery SS 1
    expect 'ff12:401b:ffff::ffff:ffff' madlab exec -- saquery -g
}

# Leaves sick.saved, of a lab with a slow link and errors, for the checks that follow.
twin() {
    madlab exec -- sh -ec 'madlab link degrade leaf002:6 1xEDR; madlab counters set leaf003:5 PortRcvErrors=12
        ibnetdiscover >cluster.topo; ibnetdiscover -p >ports; iblinkinfo >links; iblinkinfo -l >lines
        dump_fts >tables; ibqueryerrors >errors || true
        madlab save sick.saved' >/dev/null
    for dump in cluster.topo ports links lines; do
        count 32 '^Ca' madlab discover -t "$dump" 2>/dev/null
    done
    echo '0x0002c90300800001 "rack-a"' >names
    expect leaf001 madlab send node-desc --to rack-a --node-name-map names

    local options
    for options in '-t sick.saved' '-t cluster.topo --state tables --state errors'; do
        # shellcheck disable=SC2086
        set -- $options
        madlab exec "$@" -- dump_fts | diff tables -
        refuse 'leaf003:5 .*PortRcvErrors 12' madlab check "$@"
    done
    refuse '^degraded-link: .*leaf002:6' madlab check -t sick.saved
    expect 'no findings' madlab check --generate torus:5x5
}

captures() {
    madlab send port-info --to leaf001:3 --pcap sweep.pcap >/dev/null
    expect 'GetResp.*PortInfo' madlab decode sweep.pcap
    tshark -r sweep.pcap -F pcapng -w sweep.pcapng 2>/dev/null
    expect 'GetResp.*PortInfo' madlab decode <sweep.pcapng
}

maps() {
    for picture in map.html map.svg; do
        madlab map -t sick.saved -o "$picture" >/dev/null
        expect leaf002 cat "$picture"
    done
}

scenarios() {
    printf '%s\n' '0s traffic add --from node0001 --to node0032 --rate 40Gb/s' \
        '1m link damage leaf002:6 --ber 1e-9' '10m link down leaf003:6' >night.txt
    madlab exec -- sh -ec 'madlab play night.txt --speed 600; madlab traffic list >flows; madlab check >found || true' >/dev/null
    expect 'node0032.*40' cat flows
    expect 'leaf002:6 .*SymbolErrorCounter' cat found
    expect 'leaf003:6 .*LinkDownedCounter' cat found
}

logs_and_help() {
    expect sweep madlab exec -v -- true
    expect '^\.TH madlab' madlab man
    expect '^_madlab' madlab completions bash
}

# A package has every file that its manual links to, and its examples run from where they are.
documents() {
    local page link
    for page in "$manual/README.md" "$manual"/docs/*.md; do
        while read -r link; do
            [ -e "$(dirname "$page")/$link" ] || fail "$page links to $link, which is not there"
        done < <(grep -Po '\]\(\K[^):#]+(?=[)#])' "$page")
    done
    expect 'link flap' madlab exec -- madlab play "$manual/examples/scenarios/dying-cable.txt" --speed 100000
    expect '^ok: ' madlab exec --generate rail:4,2 -- "$manual/examples/recipes/exporter/test.sh"
}

checks=(hosts static_programs firmware twin captures maps scenarios logs_and_help ${2:+documents})
program=$(realpath "$1") manual=${2:+$(realpath "$2")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
user=()
if [ "$(id -u)" = 0 ]; then
    chown 65534 .
    user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
fi
for check in "${checks[@]}"; do
    # The user may be unable to read this file, so the functions are passed as text.
    timeout 300 "${user[@]}" env -i PATH="$(dirname "$program"):/usr/sbin:/usr/bin" HOME="$work" manual="$manual" \
        bash -eu -o pipefail -c "$(declare -f); $check" || fail "$program: $check"
done
echo "$program passes: ${checks[*]}"
