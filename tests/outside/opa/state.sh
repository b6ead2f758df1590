#!/bin/bash
# A lab that opa-fm has routed, and its twin from a snapshot, have the same tables and errors.
. "$TESTS/outside/opa/lib.sh"

swept node0001 6 8
madlab counters set leaf002:3 PortRcvErrors=1200 LinkDownedCounter=30
timeout 120 opareport -q -o snapshot -r -s -M >snapshot.xml
expect '<RcvErrors>1200<' cat snapshot.xml

# The tables as the administrator has them, as the switches have them, and the errors.
shown() {
    timeout 120 "$@" opareport -q -o linear
    timeout 120 "$@" opareport -q -o linear -M
    timeout 120 "$@" opareport -q -o snapshot -s -M | grep -E 'Errors>|Discards>|LinkDowned>|<NodeDesc>'
}
shown >original.txt
shown madlab exec -t snapshot.xml --on node0001 --state snapshot.xml -- 2>warnings | diff original.txt - ||
    fail "the twin differs"
count 0 '^warning' cat warnings
# Otherwise the above would also hold if no table were loaded.
if timeout 120 madlab exec -t snapshot.xml --on node0001 -- opareport -q -o linear |
    cmp -s <(timeout 120 opareport -q -o linear) -; then
    fail "opa-fm's routes are the built-in manager's"
fi
