#!/bin/bash
# Every query and option of saquery gets a right answer from the built-in administrator, on
# fat-tree:4,2. That has 8 hosts, 6 switches of 4 ports, and 16 links.
. "$TESTS/outside/lib.sh"

# The arguments are noted, so that the end can check that none has been left out.
shows() {
    echo " ${*:2} " >>walked
    expect "$1" saquery "${@:2}"
}
gives() {
    echo " ${*:2} " >>walked
    count "$1" 'dump:$' sh -c 'saquery "$@" >records && sed -n "/^[A-Za-z0-9]* \?Record/p" records' sh "${@:2}"
}

own=$(lid node0001) other=$(lid node0008) leaf=$(lid leaf001)
own_gid=fe80::2:c903:10:3 other_gid=fe80::2:c903:10:11 broadcast=ff12:401b:ffff::ffff:ffff
for gid in "$own_gid" "$other_gid"; do
    expect 0xc000 madlab sa mc-member --set "MGID=$broadcast" "PortGID=$gid" JoinState=FullMember
done
expect disk madlab sa service --set ServiceID=5 "ServiceGID=$own_gid" ServiceName=disk ServiceKey=7
expect 65 madlab sa inform-info --set IsGeneric=1 Subscribe=1 LIDRangeBegin=0xffff TrapNumber=65
count 1 SubscriberGID madlab sa inform-info TrapNumber=65

gives 14
shows 'Capability mask\.+0x2200' ClassPortInfo
shows 'Class version\.+2' CPI
gives 14 NodeRecord
shows 'node0008 HCA-1' NR "$other"
gives 38 PortInfoRecord
shows 'LinkState:\.+Active' PIR "$leaf/2/1"
gives 158 SL2VLTableRecord
shows 'VL: 0\| 1\| 2' SL2VL "$leaf/1/2"
gives 1 SL2VL "$leaf/1/2"
gives 5 PKeyTableRecord "$leaf"
shows '0xffff 0x0000' PKTR "$own/1/0"
gives 152 VLArbitrationTableRecord
shows 'Weight: 4\| 4' VLAR "$leaf/2/1"
shows 'trap_num\.+65' InformInfoRecord
gives 1 IIR "$own_gid"
gives 0 IIR "$other_gid"
gives 32 LinkRecord
gives 1 LR "$own/1" "$leaf/1"
shows 'ServiceName\.+disk' ServiceRecord
gives 1 SR
gives 196 PathRecord
gives 14 PR --slid "$own"
shows 'qkey\.+0xb1b' MCMemberRecord
gives 6 LFTRecord
shows "^\s+$own\s+1$" LFTR "$leaf/0"
# The tree has the two members' leaves and one spine.
gives 3 MFTRecord
shows '0xc000\s+0x00(0a|12)' MFTR "$leaf/0/0"
gives 1 GUIDInfoRecord "$leaf/0"
shows 'GUID 0\.+0x0002c90300100003' GIR "$own/0"
gives 6 SwitchInfoRecord
shows 'MulticastFDBTop\.+0xC000' SWIR "$leaf"
shows 'SMState\.+3' SMInfoRecord
gives 0 SMIR "$own"

gives 196 -p
gives 14 -N
shows "^$other$" -L 'node0008 HCA-1'
shows "^$leaf$" -l leaf001
shows '^0x0002c90300800001$' -G leaf001
shows '^node0008 HCA-1$' -O "$other"
shows '^leaf001$' -U 0x0002c90300800001
shows "EndPortLid\.+$leaf$" -s
shows "MGID\.+$broadcast" -g
shows 'PortGid\.+::$' -m
shows 'node0008 HCA-1' -m --smkey 1 0xC000
gives 32 -x
shows 'Base version\.+1' -c
shows 'ServiceID\.+0x0+5$' -S
shows "SubscriberGID\.+$own_gid" -I
shows "$other +\"node0008 HCA-1\"" --list
shows "dgid\.+$other_gid" --src-to-dst "$own:node0008 HCA-1"
shows "dlid\.+$other$" --sgid-to-dgid "$own_gid-$other_gid"
echo '0x0002c90300800001 "first leaf"' >names
shows "^$leaf$" --node-name-map names -L 'first leaf'

path=(PR --slid "$own" --dlid "$other")
gives 1 PR --sgid "$own_gid" --dgid "$other_gid"
shows 'dlid\.+49152' PR --sgid "$own_gid" --dgid "$broadcast"
shows 'num_path_revers\.+0x80' "${path[@]}" --reversible 1 --numb_path 1
shows 'pkey\.+0x7FFF' "${path[@]}" --pkey 0x7fff
gives 0 "${path[@]}" --pkey 0x8005
shows 'sl\.+0x3' "${path[@]}" --sl 3
shows 'mtu\.+0x83' "${path[@]}" --mtu 0x83
shows 'rate\.+0x90' "${path[@]}" --rate 0x03
gives 0 "${path[@]}" --rate 0x10
shows 'pkt_life\.+0x8A' "${path[@]}" --pkt_lifetime 0x8a
# Without a QoS policy these choose nothing, as under OpenSM.
gives 1 "${path[@]}" --qos_class 1 --service_id 5 --tclass 1 --flow_label 1 --hop_limit 1

# Each filter of a group, with the value that two members have and with another.
while read -r option fitting unfitting; do
    gives 2 MCMR --smkey 1 "$option" "$fitting"
    gives 0 MCMR --smkey 1 "$option" "$unfitting"
done <<END
--mgid $broadcast ff12::1
--mlid 0xc000 0xc001
--qkey 0xb1b 1
--pkey 0xffff 0x8005
--mtu 0x84 0x04
--rate 0x83 0x43
--sl 0 1
--tclass 0 1
--flow_label 0 1
--hop_limit 0 1
--scope 2 5
--join_state 1 2
END
gives 1 MCMR --smkey 1 --proxy_join 0
shows "PortGid\.+$other_gid" MCMR --smkey 1 --gid "$other_gid"

echo 'sa_key=1' >ibdiag.conf
shows 'node0008 HCA-1' --config ibdiag.conf -m
shows 'ServiceKey\.+0x070+$' SR --show_keys --smkey 1
gives 1 NR "$own" --Ca mlx5_0 --Port 1 --timeout 5000 --errors --verbose
shows 'node0001 HCA-1' NR "$own" --debug
shows 'BUILD VERSION' --version

(saquery --help 2>&1 || true) >help
options=$(sed -nE 's/^  --([A-Za-z]),.*/-\1/p; s/^  (--[a-zA-Z_-]{2,}).*/\1/p' help)
queries=$(sed -nE 's/^  ([A-Za-z0-9]+) \(([A-Z0-9]+)\).*/\1 \2/p' help)
[ "$(wc -w <<<"$options $queries")" -ge 80 ] || fail "the help was not understood: $(cat help)"
for word in $options $queries; do
    [ "$word" = --help ] || grep -q -- " $word " walked || fail "$word has not been tried"
done
