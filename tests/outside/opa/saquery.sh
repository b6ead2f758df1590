#!/bin/bash
# Every query of opasaquery gets a right answer from the built-in administrator, on fat-tree:4,2.
# That has 8 hosts, 6 switches of 4 ports, and 16 links.
. "$TESTS/outside/opa/lib.sh"

# The types are noted, so that the end can check that none has been left out.
shows() {
    echo "$2" >>walked
    expect "$1" opasaquery -o "${@:2}"
}
gives() {
    echo "$3" >>walked
    count "$1" "$2" opasaquery -o "${@:3}"
}
# write ATTRIBUTE NODE FIELD=VALUE [MODIFIER]
write() {
    expect . madlab send "$1" --to "$2" --set "$3" --mod "${4:-0}"
}

own=$(lid node0001) other=$(lid node0008) leaf=$(lid leaf001)
own_guid=0x0002c90300100002 other_guid=0x0002c90300100010 prefix=0xfe80000000000000
broadcast=0xff12401b80010000:0x00000000ffffffff
for gid in fe80::2:c903:10:2 fe80::2:c903:10:10; do
    expect 0xc000 madlab sa mc-member --set MGID=ff12:401b:8001::ffff:ffff "PortGID=$gid" JoinState=1
done
expect disk madlab sa service --set ServiceID=5 ServiceGID=fe80::2:c903:10:2 ServiceName=disk
expect 65 madlab sa inform-info --set IsGeneric=1 Subscribe=1 LIDRangeBegin=0xffffffff TrapNumber=65

shows 'MultiCast' classportinfo
gives 14 '^0x' systemguid
gives 6 '^0x' nodeguid -t sw
shows "^$other_guid" portguid -l "$other"
gives 8 '^0x' lid -t 'fi'
shows 'node0008 HCA-1' desc -g "$other_guid"
gives 14 NodeGuid: node
for filter in -s -n -g; do gives 1 NodeGuid: node "$filter" "$other_guid"; done
gives 1 NodeGuid: node -d leaf002
gives 38 PortState: portinfo
gives 5 PortState: portinfo -l "$leaf"
shows 'State: Master' sminfo
gives 6 LinearFDBTop swinfo
gives 32 '^LID:' link
gives 4 '^LID:' link -l "$leaf"
shows 'Number of Links: 16' fabricinfo
gives 14 'LID.* -> Port' linfdb -l "$leaf"

gives 14 '^SGID' path
gives 14 'PKey: 0x8001' path -k 0x8001
gives 14 'SL: +2' path -L 2
gives 14 '^SGID' path -S 5
for type in path trace; do
    shows "${other_guid#0x}" "$type" -l "$other"
    shows "${other_guid#0x}" "$type" -g "$other_guid"
    shows "${other_guid#0x}" "$type" -u "$prefix:$other_guid"
    shows "${other_guid#0x}" "$type" -P "$own_guid $other_guid"
    shows "${other_guid#0x}" "$type" -G "$prefix:$own_guid $prefix:$other_guid"
done
gives 5 '^NodeID: 0x0002c903' trace -l "$other"
gives 15 'Cost: (12|24)$' swcost
gives 2 'Cost: 12$' swcost -l "$leaf"
count 1 '"Costs":\[\{"DLID":1,"Cost":0\},\{"DLID":4,"Cost":12\}' madlab sa switch-cost "SLID=$leaf" --json
count 5 '"NodeID":"0x0002c903' madlab sa trace "SLID=$own" "DLID=$other" --json

# These are read from the nodes, so each shows what has just been written there.
gives 96 InputPort scsc
write sc-to-sc-mapping-table leaf001 SC=7 0x0102
gives 1 "^SC':07" scsc -l "$leaf"
gives 14 '^LID' slsc
write sl-to-sc-mapping-table node0008 SC=7
shows '^SC: 07' slsc -l "$other"
gives 14 '^LID' scsl
write sc-to-sl-mapping-table node0008 SL=7
shows '^SL: 07' scsl -l "$other"
for lanes in vlt vlr vlnt; do
    write "sc-to-$lanes-mapping-table" leaf001 VL=7 2
    gives 1 "${lanes^^}: 07" "sc$lanes"
done
gives 128 'Table Type' vlarb
write vl-arbitration-table node0008 VLWeight=0x0309
shows '0 +3 +9' vlarb -l "$other"
gives 38 '0x8001 +0x7fff +0xffff' pkey
gives 32 'Global Shared' bfrctrl
write buffer-control-table node0008 TxOverallSharedLimit=77
shows 'Global Shared\(AU\): +77' bfrctrl -l "$other"
gives 14 'Congestion Log Size: 96' conginfo
write switch-congestion-setting leaf001 Marking_Rate=77
gives 1 'Marking Rate: +77' swcongset
write switch-port-congestion-setting leaf001 Marking_Rate=77 2
gives 1 'Marking Rate: +77' swportcong
gives 8 'Congestion Control Type' hficongset
write hfi-congestion-control-table node0008 CCTI_Limit=77
gives 2 'Max CCTI: 77' hficongcon -l "$other"
gives 32 PortType cableinfo
madlab cable set node0008:1 VendorSN=ZZZZ
shows ' 192: .* 5a 5a 5a 5a' cableinfo -l "$other"
shows 'No Records' portgroup
write switch-info leaf001 PortGroupTop=1
write port-group-table leaf001 PortMask=0xc
# A sweep finds the new PortGroupTop.
madlab link down node0004:1 && madlab link up node0004:1
await 'Egress:3, 4' opasaquery -o portgroup -l "$leaf"
gives 1 BlockNum portgroupfdb

shows 'Name: disk' service
gives 1 Name: service -S 5
gives 0 Name: service -u "$prefix:$other_guid"
shows "GID: $broadcast" mcmember
for filter in "-m $broadcast" "-u $prefix:$other_guid" '-k 0x8001' '-L 0' '-l 0xf0000000'; do
    read -ra filter <<<"$filter"
    gives 1 'MLID: 0xf0000000' mcmember "${filter[@]}"
done
# The tree has the two members' leaves and one spine.
gives 3 '0xf0000000 -> PortMask' mcfdb
shows 'Trap.*(65|0x0041)' inform -l "$own"
shows 'No Records' inform -l "$other"

gives 2 'vFabric Index' vfinfo
shows 'Name: Admin' vfinfo -k 0x7fff
shows 'Name: Admin' vfinfo -i 1
for filter in '-d Default' '-S 5' "-m $broadcast"; do
    read -ra filter <<<"$filter"
    gives 1 'vFabric Index' vfinfo "${filter[@]}"
done
shows '^Default:0:0x8001' vfinfocsv
shows '^Admin:1:0x7fff' vfinfocsv2
shows 'No Records' quarantine
gives 7 '^Group' dglist
gives 8 'HCA-1' dgmember -D AllFIs
shows 'Self .*leaf001' dgmember -l "$leaf"
gives 6 'Active ports: 0-4' dtree

for type in classportinfo node portinfo path service mcmember inform; do
    expect 'GID|Guid|PortState' opasaquery --IB -o "$type"
done
gives 1 NodeGuid: node -l "$own" --hfi 1 --port 1 --timeout 5000

types=$( (opasaquery --help 2>&1 || true) | sed -nE '/^type:/,$s/^    ([a-z0-9]+) +- .*/\1/p')
[ "$(wc -w <<<"$types")" -ge 44 ] || fail "the help was not understood"
for type in $types; do grep -qx "$type" walked || fail "$type has not been tried"; done
