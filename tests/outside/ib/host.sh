#!/bin/bash
# The diags and libibverbs on node0002, which has four adapters.
. "$TESTS/outside/lib.sh"

count 4 '^mlx5_[0-3]$' ibstat -l
count 4 '^ +mlx5_[0-3]\s+[0-9a-f]{16}$' ibv_devices
count 4 'state:\s+PORT_ACTIVE' ibv_devinfo
expect 'node0002 mlx5_2$' smpquery -C mlx5_2 -D nodedesc 0
expect "port_lid:\s+$(($(cat /sys/class/infiniband/mlx5_3/ports/1/lid)))$" ibv_devinfo -d mlx5_3
for line in 'phys_port_cnt:\s+1' 'active_speed:\s+100.0 Gbps' 'active_width:\s+4X' 'max_vl_num:\s+8 ' \
    'board_id:\s+MT_' 'link_layer:\s+InfiniBand' 'GID\[ +0\]:\s+fe80:'; do
    expect "$line" ibv_devinfo -v -d mlx5_1
done
refuse "Couldn't allocate PD" ibv_rc_pingpong -d mlx5_1

cc -O1 -x c -o verbs - -libverbs <<'END'
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <infiniband/verbs.h>

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *first = ibv_open_device(devices[0]), *last = ibv_open_device(devices[3]);
	struct ibv_qp_init_attr_ex wanted = { .qp_type = IBV_QPT_RC };
	struct ibv_async_event event;

	assert(!devices[4] && !ibv_create_qp_ex(first, &wanted) && errno == EOPNOTSUPP);
	assert(!ibv_create_qp(ibv_alloc_pd(first), (struct ibv_qp_init_attr *)&wanted) && errno == EOPNOTSUPP);
	/* An event goes only to its own adapter. */
	assert(system("madlab link down 'node0002 mlx5_3'") == 0);
	assert(ibv_get_async_event(last, &event) == 0 && event.event_type == IBV_EVENT_PORT_ERR);
	assert(poll(&(struct pollfd){ first->async_fd, POLLIN, 0 }, 1, 0) == 0);
	return 0;
}
END
timeout 60 ./verbs
expect 'state:\s+PORT_DOWN' ibv_devinfo -d mlx5_3
