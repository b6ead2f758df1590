#!/bin/bash
# state.sh [OPENSM-ARGUMENTS]: a lab that OpenSM has routed, and its twin from the tools' dumps,
# have the same tables and errors. The lab has no manager yet.
. "$TESTS/outside/lib.sh"

# ibqueryerrors exits with 1 if it finds errors.
errors() {
    timeout 120 "$@" ibqueryerrors --skip-sl --details || [ $? = 1 ]
}

timeout 120 ibnetdiscover >without-lids.topo
timeout 120 env OSM_CACHE_DIR=. OSM_TMP_DIR=. opensm --once -D 0x43 -f opensm.log "$@" >opensm.out
case " $* " in *' ftree '*) expect 'ftree tables configured' cat opensm.log ;; esac
madlab counters set leaf002:6 SymbolErrorCounter=70000 PortRcvErrors=12 PortMalformedPacketErrors=9
madlab counters set node0003:1 PortXmitDiscards=7 PortXmitWait=5000000000 PortInactiveDiscards=4
timeout 120 ibnetdiscover >cluster.topo
timeout 120 iblinkinfo >links.txt
timeout 120 dump_fts >tables.txt
timeout 120 dump_fts -n >brief.txt
timeout 120 dump_fts -a >all.txt
errors >errors.txt
expect 'SymbolErrorCounter == 70000' cat errors.txt

for topology in cluster.topo without-lids.topo links.txt; do
    for tables in tables.txt brief.txt all.txt opensm-lfts.dump opensm.fdbs; do
        timeout 120 madlab exec -t "$topology" --on node0001 --state "$tables" -- dump_fts 2>warnings |
            diff tables.txt - || fail "$topology with $tables differs"
        count 0 "$tables|new LID" cat warnings
    done
done
twin=(madlab exec -t cluster.topo --state tables.txt --state errors.txt --)
timeout 120 "${twin[@]}" dump_fts | diff tables.txt - || fail "the twin's tables differ"
errors "${twin[@]}" | diff errors.txt - || fail "the twin's errors differ"

# The other forms that the tools print are read without a warning.
timeout 120 ibqueryerrors --skip-sl --counters >counters.txt || [ $? = 1 ]
timeout 120 ibqueryerrors --skip-sl --data --report-port --details >data.txt || [ $? = 1 ]
for option in -x -D -E -T --rcvcc -l -a; do
    timeout 120 perfquery "$option" "$(lid leaf002)" 6
done >perfquery.txt
madlab counters show leaf002:6 -t cluster.topo --state counters.txt --state data.txt \
    --state perfquery.txt >shown 2>warnings
expect 'SymbolErrorCounter.*70000' cat shown
count 0 . cat warnings
