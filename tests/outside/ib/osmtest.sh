#!/bin/bash
# OpenSM passes its own tests, and ibdiagnet finds the whole fabric.
. "$TESTS/outside/lib.sh"

subnet_up node0032
for flow in c v a; do
    expect 'PASS' osmtest -f "$flow" -l "osmtest-$flow.log"
done
count 44 DEFINE_NODE cat osmtest.dat
expect 'Discovering \.\.\. 44 nodes \(12 Switches & 32 CA-s\) discovered' ibdiagnet -o "$PWD"
