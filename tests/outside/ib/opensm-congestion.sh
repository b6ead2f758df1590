#!/bin/bash
# OpenSM configures congestion control on all of fat-tree:8,2, and again on a switch that restarts.
. "$TESTS/outside/lib.sh"

cat >congestion.conf <<END
congestion_control TRUE
cc_sw_cong_setting_control_map 0x15
cc_sw_cong_setting_victim_mask 0x1e
cc_sw_cong_setting_threshold 0xf
cc_sw_cong_setting_packet_size 8
cc_sw_cong_setting_marking_rate 10
cc_ca_cong_setting_port_control 0x1
cc_ca_cong_setting_control_map 0x2
cc_ca_cong_setting_ccti_timer 1 150
cc_cct $(seq -s, -f '0:%g' 0 127)
END
subnet_up node0032 -F congestion.conf
no_errors node0032.log

settings='^(Victim_Mask:\.+0+1e|Threshold:\.+0x0f|Packet_Size:\.+8|Marking_Rate:\.+10)$'
for switch in leaf00{1..8} spine00{1..4}; do
    count 4 "$settings" ibccquery SwitchCongestionSetting "$(lid "$switch")"
done
for host in node00{01..32}; do
    address=$(lid "$host")
    count 1 '^CCTI_Timer:\.+150$' ibccquery CACongestionSetting "$address"
    expect '^CCT_Multiplier:\.+127$' ibccquery CongestionControlTable "$address"
done

address=$(lid leaf002)
madlab node reboot leaf002
await '^Marking_Rate:\.+10$' ibccquery --timeout 50 SwitchCongestionSetting "$address"
