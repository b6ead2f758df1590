#!/bin/bash
# A lab that OpenSM has routed comes back with the same tables and errors. It has no manager yet.
. "$TESTS/outside/lib.sh"

# errors OPTIONS...: ibqueryerrors exits with 1 when it finds some.
errors() {
    timeout 120 madlab exec "$@" -- ibqueryerrors || [ $? = 1 ]
}

subnet_up node0001 -R ftree
expect 'ftree tables configured' cat node0001.log
madlab counters set leaf002:6 PortRcvErrors=3 SymbolErrorCounter=70
madlab counters set node0009 PortXmitDiscards=2
timeout 120 dump_fts >tables
errors >found
expect 'SymbolErrorCounter == 70' cat found
timeout 120 madlab exec --generate fat-tree:8,2 -- dump_fts | cmp -s tables - &&
    fail "the built-in manager's tables are the same, so this shows nothing"
madlab save lab.saved

for manager in builtin none; do
    timeout 120 madlab exec -t lab.saved --sm $manager -- dump_fts | diff tables - ||
        fail "the tables differ under --sm $manager"
done
errors -t lab.saved | diff found - || fail "the errors differ"
count 44 'NodeRecord dump' madlab exec -t lab.saved -- saquery
expect 'dlid\.+9$' madlab exec -t lab.saved -- saquery --src-to-dst 1:9

# A sweep for a change that breaks no route leaves OpenSM's tables alone.
timeout 120 madlab exec -t lab.saved -- sh -c \
    'madlab link down node0032 && madlab link up node0032 && madlab save again.saved'
timeout 120 madlab exec -t again.saved -- dump_fts | diff tables - || fail "a sweep has rerouted"

# OpenSM starts where it ran before, whether or not the built-in manager has taken its place.
for manager in builtin none; do
    timeout 120 env OSM_CACHE_DIR=node0001.cache OSM_TMP_DIR=. madlab exec -t lab.saved --sm $manager -- \
        sh -c "opensm --once -R ftree -f $manager.log >$manager.out && dump_fts" | diff tables - ||
        fail "OpenSM routes differently after --sm $manager"
    expect 'SUBNET UP' cat $manager.log
done
no_errors none.log
