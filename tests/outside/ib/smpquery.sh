#!/bin/bash
# Every query and option of smpquery, on fat-tree:8,2 where node0003 is a QDR ConnectX.
. "$TESTS/outside/lib.sh"

host=$(lid node0002) old=$(lid node0003) leaf=$(lid leaf001)
guid=$(field PortGUID node-info --to node0002)
node_guid=$(field NodeGUID node-info --to node0002)

# query NAME ALIAS PATTERN ARGUMENTS...: a query prints the same under both its names.
query() {
    local name=$1 alias=$2 pattern=$3
    shift 3
    expect "$pattern" smpquery "$name" "$@"
    expect "$pattern" smpquery "$alias" "$@"
    echo "$name" >>walked
}

# option LONG SHORT PATTERN ARGUMENTS...: the same for an option, whose value comes first.
option() {
    local long=$1 short=$2 pattern=$3
    shift 3
    expect "$pattern" smpquery "$long" "$@"
    expect "$pattern" smpquery "$short" "$@"
    echo "$long" >>walked
}

query NodeInfo NI "PortGuid:\.+$guid" "$host"
query NodeInfo NI 'NumPorts:\.+8$' "$leaf"
query NodeDesc ND '\.node0002 HCA-1$' "$host"
query PortInfo PI "^Lid:\.+$host\$" "$host"
query PortInfo PI 'IsPortInfoExtendedSupported' "$leaf" 0
query PortInfo PI 'LinkWidthActive:\.+4X' "$leaf" 2
query PortInfoExtended PIE 'FECModeActive:\.+2$' "$host"
query PortInfoExtended PIE 'EDRFECModeSupported:\.+0x0005' "$leaf" 2
query SwitchInfo SI 'LinearFdbTop:\.+44$' "$leaf"
query PKeyTable PKeys '^64 pkeys capacity' "$host"
query PKeyTable PKeys '0: 0xffff 0x0000' "$leaf" 2
query SL2VLTable SL2VL 'in +0, out +0: \| 0\| 1\| 2\|' "$host"
query SL2VLTable SL2VL 'in +8, out +2: \| 0\| 1\| 2\|' "$leaf" 2
query VLArbitration VLArb 'WEIGHT: \|0x4 \|0x4 ' "$host"
query VLArbitration VLArb 'port 2 LowCap 8 HighCap 8' "$leaf" 2
query GUIDInfo GI "0: $guid 0x0{16}" "$host"
query GUIDInfo GI '^1 guids capacity' "$leaf"
query MlnxExtPortInfo MEPI 'LinkSpeedActive:\.+0x00' "$host"
query MlnxExtPortInfo MEPI 'LinkSpeedSupported:\.+0x00' "$leaf" 2

madlab send port-info-extended --to node0002 --set EDRFECModeEnabled=None >/dev/null
expect 'EDRFECModeEnabled:\.+0x0001' smpquery pie "$host"

# Hardware refuses these too.
refuse 'switch info query failed' smpquery switchinfo "$host"
refuse 'port info extended not supported' smpquery pie "$old"
refuse 'port info query failed' smpquery portinfo "$leaf" 9

echo "$node_guid \"from the map\"" >names
option --node-name-map --node-name-map 'from the map$' names nodedesc "$host"
option --combined -c 'spine002$' nodedesc "$leaf" 0,6
option --extended -x 'LinkSpeedExtActive:\.+25.78125 Gbps' portinfo "$leaf" 2
option --Direct -D 'spine001$' nodedesc 0,1,5
option --Lid -L 'node0002' nodedesc "$host"
option --Guid -G 'node0002' nodedesc "$guid"
option --Ca -C 'node0001' mlx5_0 -D nodedesc 0
option --Port -P 'LocalPort:\.+1$' 1 -D nodeinfo 0
option --timeout -t 'node0002' 5000 nodedesc "$host"
option --sm_port -s 'node0002' "$leaf" -G nodedesc "$guid"
option --errors -e 'node0002' nodedesc "$host"
option --verbose -v 'node0002' nodedesc "$host"
option --debug -d 'attr 0x10 mod 0x0' nodedesc "$host"
option --version -V 'BUILD VERSION'

madlab send port-info --to node0002 --set M_Key=0x77 --set M_KeyProtectBits=2 >/dev/null
refuse 'node info query failed' smpquery -t 50 nodeinfo "$host"
option --m_key -y 'Mkey:\.+<not displayed>' 0x77 portinfo "$host"
option --show_keys -K 'Mkey:\.+0x0+77$' -y 0x77 portinfo "$host"
echo m_key=0x77 >ibdiag.conf
option --config -z 'node0002' ibdiag.conf nodedesc "$host"

# The help must list nothing that has not been walked. Its exit status differs between versions.
timeout 20 smpquery --help >help 2>&1 || true
echo --help >>walked
sed -nE 's/^  ([A-Za-z0-9]+) \(.*/\1/p; s/^  (--[A-Za-z_-]+).*/\1/p' help | sort | diff - <(sort -u walked) ||
    fail "smpquery's help and this script differ"
