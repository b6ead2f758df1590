#!/bin/bash
# ibccquery reads back all that ibccconfig sets, on a switch of 36 ports and on a host.
. "$TESTS/outside/lib.sh"
. "$TESTS/outside/ib/options.sh"

switch=$(lid switch001) host=$(lid node0002)

# has OPERATION ADDRESS [PORT] -- LINES...: ibccquery prints each line.
has() {
    local query=() line
    while [ "$1" != -- ]; do query+=("$1") && shift; done
    shift
    for line; do expect "^$line\$" ibccquery "${query[@]}"; done
}

for node in "$switch" "$host"; do
    has ClassPortInfo "$node" -- 'ClassVersion:\.+2'
    has Timestamp "$node" -- 'Timestamp:\.+[1-9][0-9]*'
    has CongestionKeyInfo "$node" -- 'CC_Key:\.+0x0{16}'
done
has CongestionInfo "$switch" -- 'CongestionInfo:\.+0x0001'
has CongestionInfo "$host" -- 'ControlTableCap:\.+2'
has CongestionLog "$switch" -- 'LogType:\.+1' 'CurrentTimeStamp:\.+[1-9][0-9]*'
has CongestionLog "$host" -- 'LogType:\.+2' 'CurrentTimeStamp:\.+[1-9][0-9]*'

ibccconfig SwitchCongestionSetting "$switch" 0x1f 0x1ffffffffe 0x6 0xf 8 3 1:2 10
ibccconfig SwitchCongestionSetting "$switch" 0x10 0 0 0 0 0 0:0 11
has SwitchCongestionSetting "$switch" -- 'Victim_Mask:\.+0+1ffffffffe' 'Credit_Mask:\.+0+6' \
    'Threshold:\.+0x0f' 'Packet_Size:\.+8' 'CS_Threshold:\.+0x03' 'CS_ReturnDelay:\.+0x4002' 'Marking_Rate:\.+11'

ibccconfig SwitchPortCongestionSetting "$switch" 3 1 0 9 4 20
has SwitchPortCongestionSetting "$switch" 3 -- 'Valid:\.+1' 'Threshold:\.+0x09' 'Packet_Size:\.+4' \
    'Cong_Parm_Marking_Rate:\.+20'
# From port 32 on, ibccconfig reads the wrong block, which this switch does not have.
refuse 'query failed' ibccconfig SwitchPortCongestionSetting "$switch" 35 1 0 9 4 20
madlab send switch-port-congestion-setting --to switch001:35 \
    --set 'SwitchPortCongestionSettingBlock[35].Valid=1' >/dev/null
has SwitchPortCongestionSetting "$switch" 35 -- 'Valid:\.+1'
count 35 '^Valid:\.+0$' ibccquery SwitchPortCongestionSetting "$switch"

ibccconfig CACongestionSetting "$host" 1 0x3 150 1 2 3
ibccconfig CACongestionSetting "$host" 1 0x4 200 1 2 3
has CACongestionSetting "$host" -- 'Port_Control:\.+0x0001' 'CCTI_Timer:\.+200' 'CCTI_Increase:\.+1' \
    'Trigger_Threshold:\.+2' 'CCTI_Min:\.+3'
count 2 '^CCTI_Timer:\.+150$' ibccquery CACongestionSetting "$host"

ibccconfig CongestionControlTable "$host" 63 0 0:{0..63}
ibccconfig CongestionControlTable "$host" 127 1 1:{64..127}
has CongestionControlTable "$host" -- 'CCTI_Limit:\.+127' 'CCT_Multiplier:\.+63' 'CCT_Multiplier:\.+127'
count 64 '^CCT_Shift:\.+1$' ibccquery CongestionControlTable "$host"

refuse 'query failed' ibccquery SwitchCongestionSetting "$host"
refuse 'not a switch' ibccquery SwitchPortCongestionSetting "$host"
refuse 'query failed' ibccquery CACongestionSetting "$switch"
refuse 'query failed' ibccquery CongestionControlTable "$switch"

common_options ibccquery node0002 '^CCTI_Limit:\.+127$' CongestionControlTable
common_options ibccconfig node0002 '' CongestionControlTable 1 0 0:1 0:2
has CongestionControlTable "$host" -- 'CCTI_Limit:\.+1'

ibccconfig CongestionKeyInfo "$host" 0x1234 1 600 0
refuse 'query failed' ibccquery --timeout 20 CongestionInfo "$host"
refuse 'config failed' ibccconfig --timeout 20 --cckey 0x4321 CongestionKeyInfo "$host" 0 0 0 0
has --cckey 0x1234 CongestionKeyInfo "$host" -- 'CC_Key:\.+0x0+1234' 'CC_KeyProtectBit:\.+1' \
    'CC_KeyLeasePeriod:\.+600' 'CC_KeyViolations:\.+[1-9][0-9]*'
ibccconfig --cckey 0x1234 CongestionKeyInfo "$host" 0 0 0 0
has CongestionKeyInfo "$host" -- 'CC_KeyViolations:\.+0'

all_options_used ibccquery
all_options_used ibccconfig
