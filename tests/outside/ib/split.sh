#!/bin/bash
# The diags of a recent rdma-core, on a star of two hosts with split XDR adapters.
. "$TESTS/outside/lib.sh"

peer=$(lid node0002)
count 2 'Rate: 800' ibstat
for device in '' '-C mlx5_0' '-C smi0'; do
    # shellcheck disable=SC2086
    {
        expect 'node0002 HCA-1' smpquery $device nodedesc "$peer"
        expect 'PortXmitPkts' perfquery $device "$peer" 1
        expect 'node0002 HCA-1' saquery $device NR
        count 4 '4xXDR' ibnetdiscover $device
        expect '3 nodes checked' ibqueryerrors $device
    }
done
