#!/bin/bash
# diags.sh builtin|opensm: the diagnostics give right answers on fat-tree:8,2.
. "$TESTS/outside/lib.sh"

if [ "$1" = opensm ]; then
    subnet_up node0032
    manager=$(lid node0032)
else
    manager=$(lid leaf001)
fi
own=$(lid node0001) other=$(lid node0002) far=$(lid node0031) leaf=$(lid leaf001)

count 44 'NodeRecord dump' saquery NR
count 128 'LinkRecord dump' saquery LR
count 140 'PortInfoRecord dump' saquery PIR
count 12 'SwitchInfoRecord dump' saquery SWIR
count 12 'LFT Record dump' saquery LFTR
count 1 'SMInfoRecord dump' saquery SMIR
count 1936 'PathRecord dump' saquery -p
expect 'node0002 HCA-1' saquery NR "$other"
expect 'rate\.+0x90' saquery --src-to-dst "$own:$far"
expect "EndPortLid\.+$manager\$" saquery -s
expect 'Class version\.+2' saquery -c
count 44 NodeGUID madlab sa node --json
count 8 FromLID madlab sa link "FromLID=$leaf" --json
expect '"DGID":"fe80::2:c903:10:3f"' madlab sa path "SLID=$own" "DLID=$far" --json

expect 'Rate: 100$' ibstat
expect "Base lid: $own\$" ibstat
expect 'Port GUID: 0x0002c90300100003' ibstat
expect 'rate:\s+100 Gb/sec \(4X EDR\)' ibstatus
expect 'state:\s+4: ACTIVE' ibstatus
count 128 '4X +25.78125 Gbps Active/ +LinkUp' iblinkinfo
expect 'node0002 HCA-1' smpquery nodedesc "$other"
expect 'spine001' smpquery -D nodedesc 0,1,5
expect 'spine002' smpquery -c nodedesc "$leaf" 0,6
expect 'LinkSpeedExtActive:\.+25.78125 Gbps' smpquery portinfo "$leaf" 3
expect 'LinearFdbTop:\.+44' smpquery switchinfo "$leaf"
expect '0: 0xffff 0x0000' smpquery pkeys "$other"
expect 'in +0, out +0: \| 0\| 1\| 2\|' smpquery sl2vl "$other"
expect 'LowCap 8 HighCap 8' smpquery vlarb "$other"
expect '44 valid lids dumped' ibroute "$leaf"
count 3 '-> switch port' ibtracert "$own" "$far"
expect 'To ca .*"node0031 HCA-1"' ibtracert "$own" "$far"
expect "sm lid $manager .* state 3 SMINFO_MASTER" sminfo

madlab counters set leaf001:3 SymbolErrorCounter=12 PortXmitData=5000000000 PortRcvErrors=70000
expect 'SymbolErrorCounter:\.+12$' perfquery "$leaf" 3
expect 'PortRcvErrors:\.+65535$' perfquery "$leaf" 3
expect 'PortXmitData:\.+4294967295$' perfquery "$leaf" 3
expect 'PortXmitData:\.+50000[0-9]{5}$' perfquery -x "$leaf" 3
expect 'PortRcvErrors:\.+70000$' perfquery -x "$leaf" 3
expect 'SymbolErrorCounter:\.+12$' perfquery -a "$leaf"
expect 'PortDLIDMappingErrors' perfquery -E "$leaf" 3
refuse 'port 3: .*\[SymbolErrorCounter == 12 ' ibqueryerrors
perfquery -R "$leaf" 3
expect 'SymbolErrorCounter:\.+0$' perfquery "$leaf" 3
expect ' 44 nodes checked, 0 bad nodes found' ibqueryerrors

madlab exec --on node0002 -- ibping -S &
madlab exec --on node0002 -- ibsysstat -S &
await '3 received, 0% packet loss' ibping -f -c 3 "$other"
await "$(uname -n)" ibsysstat "$other" host

expect 'PhysLinkState:\.+Disabled' ibportstate "$leaf" 4 disable
expect 'Physical state: Polling' madlab exec --on node0004 -- ibstat
ibportstate "$leaf" 4 width 1 >/dev/null
ibportstate "$leaf" 4 enable >/dev/null
await 'State: Active' madlab exec --on node0004 -- ibstat
expect 'Rate: 25$' madlab exec --on node0004 -- ibstat
ibportstate "$leaf" 4 espeed 30 speed 1 width 2 >/dev/null
ibportstate "$leaf" 4 reset >/dev/null
await 'State: Active' madlab exec --on node0004 -- ibstat
expect 'Rate: 10$' madlab exec --on node0004 -- ibstat
expect 'LinkDownedCounter:\.+2$' perfquery "$leaf" 4
