#!/bin/bash
# A lab that opa-fm has brought up comes back with the same tables and errors.
. "$TESTS/outside/opa/lib.sh"

# tables OPTIONS...: what the fabric manager has written, as the nodes themselves tell it.
tables() {
    # shellcheck disable=SC2016
    timeout 120 madlab exec "$@" -- bash -ec '
        opareport -q -m -o linear -o lids -o links -o mcast
        for lid in 1 2; do
            for table in pkey slsc scsl scvlt vlarb bfrctrl; do opasmaquery -l $lid -o $table; done
        done'
}

errors() {
    timeout 120 madlab exec "$@" -- opareport -q -M -o errors
}

if [ "${1:-}" = again ]; then
    mv node0001 before
    madlab fault clear
    swept node0001 6 8
    expect '^0 Incomplete Route' opareport -q -o validateroutes
    no_complaints node0001
    exit
fi

swept node0001 6 8
# Its performance manager would clear the counters. The tools still need its administrator.
madlab fault add --drop --at node0001 --class 0x04 --attr 0x41 >/dev/null
madlab counters set leaf002:3 PortRcvErrors=300 LinkDowned=70
tables >original.tables
errors >original.errors
expect 'LinkDowned.* 70 ' cat original.errors
madlab save lab.saved
kill "$(cat node0001/pid)"

tables -t lab.saved | diff original.tables - || fail "the tables differ"
errors -t lab.saved | diff original.errors - || fail "the errors differ"
count 14 'NodeGuid:' madlab exec -t lab.saved --on node0005 -- opasaquery -o node
timeout 120 madlab exec -t lab.saved --sm none -- "$0" again
