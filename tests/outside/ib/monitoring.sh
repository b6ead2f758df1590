#!/bin/bash
# What is set in the lab shows in the tools, and one lost attribute is exactly one timeout.
. "$TESTS/outside/lib.sh"

madlab counters set leaf001:5 SymbolErrorCounter=12
expect 'SymbolErrorCounter:\.+12$' perfquery "$(lid leaf001)" 5
refuse 'port 5: \[SymbolErrorCounter == 12 ' ibqueryerrors
madlab counters grow node0002 PortXmitWait=1000
await 'PortXmitWait:\.+[1-9]' perfquery "$(lid node0002)" 1

madlab fault add --at node0005 --attr node-description --drop 1
madlab discover --timeout 50ms >found.topo 2>problems && fail "discover does not say that it is incomplete"
count 1 'timed out' cat problems
expect '^12 32 0 64$' topodiff found.topo

madlab fault clear
madlab fault add --at leaf001:2 --drop
refuse 'timed out' madlab send node-info --to node0002 --timeout 10ms
madlab fault clear
refuse 'port 2: \[PortXmitDiscards == 4' ibqueryerrors
