#!/bin/bash
# OpenSM learns a new description from trap 144, since it never sweeps by itself here.
. "$TESTS/outside/lib.sh"

subnet_up node0032 --sweep 0
for node in leaf002 node0007; do
    address=$(lid "$node")
    madlab node set "$node" --description "new-$node"
    await "NodeDescription\.+new-$node\$" saquery NR "$address"
done
no_errors node0032.log
