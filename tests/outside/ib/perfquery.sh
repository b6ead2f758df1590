#!/bin/bash
# Every option of perfquery reads, and resets, what the lab has counted.
. "$TESTS/outside/lib.sh"
. "$TESTS/outside/ib/options.sh"

leaf=$(lid leaf002) host=$(lid node0002)

# shows OPTION COUNTER FIELD: the field shows the counter of the leaf's port 3, until it is reset.
# No MAD of this script crosses that port.
shows() {
    madlab counters set leaf002:3 "$2=3"
    expect "^$3:\.*3\$" perfquery "$1" --reset_after_read "$leaf" 3
    expect "^$3:\.*0\$" perfquery "$1" "$leaf" 3
}

shows --Lid SymbolErrorCounter SymbolErrorCounter
shows --extended PortRcvErrors PortRcvErrors
shows --xmtsl PortXmitData XmtDataSL0
shows --rcvsl PortRcvData RcvDataSL0
shows --xmtdisc PortNeighborMTUDiscards PortNeighborMTUDiscards
shows --rcverr PortLoopingErrors PortLoopingErrors
shows --extended_speeds SyncHeaderErrorCounter SyncHeaderErrorCounter
shows --extended_speeds UnknownBlockCounter UnknownBlockCounter
shows --extended_speeds ErrorDetectionCounter ErrorDetectionCounterLane0
shows --extended_speeds FECCorrectableBlockCounter FECCorrectableBlockCtrLane0
shows --extended_speeds FECUncorrectableBlockCounter FECUncorrectableBlockCtrLane0
shows --oprcvcounters PortRcvPkts PortOpRcvPkts
shows --oprcvcounters PortRcvData PortOpRcvData
shows --flowctlcounters PortXmitFlowPkts PortXmitFlowPkts
shows --flowctlcounters PortRcvFlowPkts PortRcvFlowPkts
shows --vloppackets PortRcvPkts PortVLOpPackets0
shows --vlopdata PortRcvData PortVLOpData0
shows --vlxmitflowctlerrors PortVLXmitFlowCtlUpdateErrors PortVLXmitFlowCtlUpdateErrors0
shows --vlxmitcounters PortXmitWait PortVLXmitWait0
shows --swportvlcong SwPortCongestion SWPortVLCongestion0
shows --rcvcc PortRcvFECN PortPktRcvFECN
shows --rcvcc PortRcvBECN PortPktRcvBECN
shows --slrcvfecn PortRcvFECN PortSLRcvFECN0
shows --slrcvbecn PortRcvBECN PortSLRcvBECN0
shows --xmitcc PortXmitTimeCong PortXmitTimeCong
shows --vlxmittimecc PortXmitTimeCong PortVLXmitTimeCong0

# Resetting the counters by lane has left the totals.
expect '^PortXmitWait:\.+3$' perfquery "$leaf" 3

# A host has them all but one. The manager's SMPs came on VL 15.
for option in -x -X -S -D -E -T -c --oprcvcounters --flowctlcounters --vlopdata --vlxmitflowctlerrors \
    --vlxmitcounters --rcvcc --slrcvfecn --slrcvbecn --xmitcc --vlxmittimecc; do
    expect '^PortSelect:\.+1$' perfquery "$option"
done
expect '^PortVLOpPackets15:\.+[1-9]' perfquery --vloppackets "$host" 1
refuse 'cannot query SwPortVLCongestion' perfquery --swportvlcong "$host" 1

madlab send port-samples-control --to leaf002:3 --set Tag=0x77 --set SampleInterval=1000 \
    --set CounterSelect=PortXmitData,PortXmitWait >/dev/null
for line in 'Tick:\.+0x09' 'CounterWidth:\.+4' 'CounterMask0:\.+0x01' 'SampleInterval:\.+1000' \
    'Tag:\.+0x0077' 'CounterSelect1:\.+0x0005' 'OptionMask:\.+0x01ff000000ffffc0'; do
    expect "^$line\$" perfquery --smplctl "$leaf" 3
done

madlab counters set 'leaf002:*' LinkErrorRecoveryCounter=2 PortRcvFECN=2
expect '^LinkErrorRecoveryCounter:\.+16$' perfquery --all_ports "$leaf"
expect '^PortSLRcvFECN0:\.+16$' perfquery --all_ports --slrcvfecn "$leaf"
count 8 '^LinkErrorRecoveryCounter:\.+2$' perfquery --loop_ports "$leaf" 1-8
perfquery --Reset_only "$leaf" 1,2
expect '^LinkErrorRecoveryCounter:\.+12$' perfquery --all_ports "$leaf"

common_options perfquery leaf002 '^PortXmitWait:\.+3$' --extended 3
all_options_used perfquery
