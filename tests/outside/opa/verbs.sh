#!/bin/bash
# Whatever a program asks libibverbs about an Omni-Path adapter, it gets the truth or an error.
. "$TESTS/outside/lib.sh"

expect 'State: Active' ibstat
expect 'hfi1_0\s+0002c90300100002' ibv_devices
expect 'vendor_part_id:\s+9456' ibv_devinfo -v
cc -O1 -x c -o verbs - -libverbs <<'END'
#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <infiniband/verbs.h>

int main(void)
{
	struct ibv_device *device = ibv_get_device_list(NULL)[0];
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr_ex device_attributes;
	struct ibv_port_attr port_attributes;
	struct ibv_gid_entry entry;
	union ibv_gid gid;
	__be16 pkey;

	assert(be64toh(ibv_get_device_guid(device)) == 0x0002c90300100002 && ibv_get_device_index(device) == -1);
	assert(ibv_query_gid(context, 1, 0, &gid) == 0 && gid.global.interface_id == ibv_get_device_guid(device));
	assert(ibv_query_pkey(context, 1, 2, &pkey) == 0 && pkey == 0xffff && ibv_get_pkey_index(context, 1, pkey) >= 0);
	assert(ibv_query_pkey(context, 2, 0, &pkey) == -1);
	assert(ibv_query_device_ex(context, NULL, &device_attributes) == 0 && device_attributes.orig_attr.max_pkeys == 16);
	assert(ibv_query_port(context, 1, &port_attributes) == 0 && port_attributes.max_mtu == IBV_MTU_4096);
	assert(ibv_query_port(context, 2, &port_attributes) == EINVAL);
	assert(ibv_query_gid_ex(context, 1, 0, &entry, 0) == 0 && ibv_query_gid_ex(context, 1, 1, &entry, 0) == ENODATA);
	assert(ibv_query_gid_table(context, &entry, 1, 0) == 1 && entry.gid.global.interface_id == gid.global.interface_id);
	assert(!ibv_alloc_pd(context) && !ibv_import_pd(context, 0) && !ibv_import_dm(context, 0));
	assert(!ibv_create_cq(context, 1, NULL, NULL, 0) && !ibv_create_comp_channel(context));
	return ibv_close_device(context);
}
END
timeout 60 ./verbs
