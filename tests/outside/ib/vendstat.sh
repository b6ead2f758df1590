#!/bin/bash
# Every option of vendstat works. Those that need a chip's configuration space take a stored answer.
. "$TESTS/outside/lib.sh"
. "$TESTS/outside/ib/options.sh"

leaf=$(lid leaf002) own=$(lid node0001)
adapter=/sys/class/infiniband/mlx5_0

expect "^fw_version: +$(cat $adapter/fw_ver)\$" vendstat --N "$own"
expect "^fw_psid: +'$(cat $adapter/board_id)'\$" vendstat --N "$own"
expect '^hw_dev_id: +0x1017$' vendstat --N
expect '^hw_dev_id: +0xcf08$' vendstat --N "$leaf"

expect '^2 counter groups$' vendstat --i "$leaf" 3
expect '^group1 mask 0x106$' vendstat --i "$leaf" 3
# vendstat exits with 0 even if a request for the counter groups or the configuration space fails.
count 0 'failure' sh -c "vendstat --c 2,8 $leaf 3 2>&1"
expect '"GroupSelect0":2,"GroupSelect1":8' madlab send config-counter-groups --to leaf002:3 --json
expect 'set failure' vendstat --c 8,8 "$leaf" 3

refuse 'Unsupported device ID 0xcf08' vendstat --w "$leaf"
expect 'cannot get config space records' vendstat --Read 0xf0014 "$leaf"
expect 'cannot set config space records' vendstat --Write 0xf0014,1 "$leaf"
madlab answer add --at leaf002 --attr config-space-access --set 'Records[0].Address=0xf0014' \
    --set 'Records[0].Data=0x24b' --set 'Records[0].Mask=0xffff' >/dev/null
expect '^Config space record at 0xf0014: 0x24b$' vendstat --Read 0xf0014 "$leaf"
expect '^Config space record at 0xf0014: 0x24b$' vendstat --Write 0xf0014,1 "$leaf"

common_options vendstat leaf002 '^hw_dev_id: +0xcf08$' --N
all_options_used vendstat
