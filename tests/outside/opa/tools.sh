#!/bin/bash
# Omni-Path's tools give right answers on fat-tree:8,2, and its topology XML is a topology file.
. "$TESTS/outside/opa/lib.sh"

swept node0001 12 32
own=$(lid node0001) other=$(lid node0002) leaf=$(lid leaf001)

expect 'hfi1_0:1 +PortGID:0xfe80000000000000:0002c90300100002' opainfo
expect 'PortState: +Active' opainfo
expect 'LinkWidth +Act: 4 ' opainfo
expect 'NeighborNodeGuid: +0x0002c90300800001' opaportinfo
expect 'node0002 HCA-1' opasmaquery -o desc -l "$other"
expect 'LinearFDBTop: 0x0000002c' opasmaquery -o swinfo -l "$leaf"
for table in portinfo pstateinfo pkey slsc scsl scvlt scvlnt scvlr vlarb bfrctrl ledinfo conginfo; do
    expect . opasmaquery -o "$table" -l "$leaf"
    expect . opasmaquery -o "$table" -l "$other"
done
for table in scsc linfdb mcfdb swcongset swportcong swconglog; do
    timeout 20 opasmaquery -o "$table" -l "$leaf" >table.out 2>&1 || fail "opasmaquery -o $table: $(cat table.out)"
done
for table in hficongset hficonglog hficongcon cableinfo; do
    expect . opasmaquery -o "$table" -l "$other"
done
expect "\"LID\":$other," madlab sa node "LID=$other" --json
count 9 PortNum madlab sa port-info "EndPortLID=$leaf" --json
count 12 LinearFDBTop madlab sa switch-info --json
count 9 PortNum madlab sa port-info "LID=$leaf" --json
count 1 PortNum madlab sa port-info CapabilityMask=IsSM PortState=Active --json
count 0 LinearFDBTop madlab sa switch-info LinearFDBTop=9999 --json
count 12 LinearFDBTop madlab sa switch-info LinearFDBTop=44 PortGroupCap=128 EnhancedPort0=1 --json
expect '"SMStateCurrent":3' madlab sa sm-info SMStateCurrent=Master --json
expect '"NumHFIs":32,"NumSwitches":12,' madlab sa fabric-info --json
expect "\"DLID\":$other," madlab sa path "SLID=$own" "DLID=$other" --json

received() { opapmaquery -o getportstatus -l "$other" -m 1 | awk '/Rcv Pkts/ { print $3; exit }'; }
before=$(received)
for _ in $(seq 20); do madlab send node-info --to node0002 >/dev/null; done
[ "$(received)" -ge $((before + 20)) ] || fail "the counters do not follow traffic"
# The manager rightly warns of these errors once it has swept the counters.
no_complaints node0001
madlab counters set leaf001:3 PortRcvErrors=77
expect 'Rcv Errors +77' opapmaquery -o getportstatus -l "$leaf" -m 3
expect 'Rcv Errors +77' opapmaquery -o geterrorcounters -l "$leaf" -n 0x8
expect 'Xmit Pkts +[1-9]' opapmaquery -o getdatacounters -l "$leaf" -n 0x6
expect 'Port Number +3' opapmaquery -o geterrorinfo -l "$leaf" -n 0x8
# The manager warns of each query that comes before its first sweep of the counters.
await 'Rcv Errors +77' opapaquery -o portCounters -l "$leaf" -P 3
expect 'HFI Ports: +32' opapaquery -o imageInfo
opapmaquery -o clearportstatus -l "$leaf" -n 0x8 >/dev/null
expect 'Rcv Errors +0' opapmaquery -o getportstatus -l "$leaf" -m 3

timeout 60 opareport -q -o topology >topology.xml
