#!/bin/bash
# Under torus-2QoS a path's SL tells of the datelines that it crosses, and levels merge by design.
. "$TESTS/outside/lib.sh"

guid() {
    madlab node show "$1" | awk 'NR == 1 { print $NF }'
}

origin=$(guid switch001)
printf '%s\n' 'torus 5 5 1' "xp_link $origin $(guid switch002)" "yp_link $origin $(guid switch006)" >torus.conf
subnet_up node0013 -Q -R torus-2QoS --torus_config torus.conf
expect 'torus-2QoS tables configured' cat node0013.log

# From one corner: a neighbour, and then across the dateline of x, of y, and of both.
sl=0
for target in node0002 node0005 node0021 node0025; do
    expect "sl\.+0x$sl\$" saquery --src-to-dst "$(lid node0001):$(lid $target)"
    expect "SL $sl  VL" madlab route node0001 $target
    count 0 'warning' sh -c "madlab route node0001 $target 2>&1"
    sl=$((sl + 1))
done
expect '^switch001:3 .* SL 1  VL 1 ' madlab route node0001 node0005
expect 'no path on SL 0' madlab route node0001 node0005 --sl 0

kill "$(cat node0013.pid)"
wait
count 1 'warning' sh -c 'madlab route node0001 node0025 2>&1'
expect 'no SA tells' madlab route node0001 node0025
