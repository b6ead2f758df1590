#!/bin/bash
# A pulled spine cable leads to a trap, a new sweep, and traffic that flows again.
. "$TESTS/outside/lib.sh"

subnet_up node0032 -s 0
uplink=$(madlab route node0001 node0020 | awk 'NR == 2 { print $1 }')
madlab link down "$uplink"
await 'num:128' cat node0032.log
await 'node0020 HCA-1' smpquery nodedesc "$(madlab node show node0020 | awk 'NR == 2 { print $3 }')"
count 0 "^$uplink " madlab route node0001 node0020
expect 'LinkDownedCounter:\.+1$' perfquery "$(lid leaf001)" "${uplink#*:}"
madlab link up "$uplink"
await ' Active ' madlab node show "$uplink"
