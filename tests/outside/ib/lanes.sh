#!/bin/bash
# node0002 has 4 lanes among adapters with 8, so two levels that OpenSM keeps apart merge there.
. "$TESTS/outside/lib.sh"

printf 'qos TRUE\nqos_max_vls 8\nqos_sl2vl 0,4,15,15,15,15,15,15,15,15,15,15,15,15,15,15\n' >qos.conf
subnet_up node0032 -F qos.conf
no_errors node0032.log
expect 'VLCap:\.+VL0-3$' smpquery portinfo "$(lid node0002)" 1
expect 'MtuCap:\.+4096$' smpquery portinfo "$(lid node0002)" 1
expect 'out +0: \| 0\| 0\|15\|' smpquery sl2vl "$(lid node0002)"
expect 'out +0: \| 0\| 4\|15\|' smpquery sl2vl "$(lid node0003)"
expect 'SLs 0, 1 share VL 0 from node0002' madlab route node0002 node0020 --sl 1
count 0 'warning' sh -c 'madlab route node0003 node0020 --sl 1 2>&1'
refuse 'VL 15' madlab route node0003 node0020 --sl 2
