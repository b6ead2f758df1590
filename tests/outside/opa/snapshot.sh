#!/bin/bash
# A snapshot of a lab loads as the same nodes and cabling.
. "$TESTS/outside/opa/lib.sh"

timeout 120 opareport -o snapshot >snapshot.xml
timeout 120 opareport -q -o links -o brnodes >original.txt
grep -q 'Links in Fabric' original.txt || fail "opareport found no links"
timeout 120 madlab exec -t snapshot.xml -- opareport -q -o links -o brnodes | diff original.txt - ||
    fail "the snapshot's lab differs"
