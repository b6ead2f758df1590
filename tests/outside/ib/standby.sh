#!/bin/bash
# A port has one manager at a time, and a standby takes over from a master that is killed.
. "$TESTS/outside/lib.sh"

echo 'sminfo_polling_timeout 500' >quick.conf
subnet_up node0032 -p 10 -F quick.conf
# As on Linux, the second is stopped by the first one's agents before it comes to issm.
OSM_CACHE_DIR=. OSM_TMP_DIR=. timeout 20 madlab exec --on node0032 -- opensm -f second.log >second.out 2>&1 || true
expect 'Unable to register class 129' cat second.log
refuse 'temporarily unavailable' madlab exec --on node0032 -- dd if=/dev/infiniband/issm0 iflag=nonblock count=0
expect "sm lid $(lid node0032) .*SMINFO_MASTER" sminfo

opensm_on node0016 -p 1 -F quick.conf
await 'SMINFO_STANDBY' sminfo "$(lid node0016)"
kill -KILL "$(cat node0032.pid)"
await "sm lid $(lid node0016) .*SMINFO_MASTER" sminfo
# OpenSM answers no query until its first sweep as master has ended.
await 'SUBNET UP' cat node0016.log
count 44 'NodeRecord dump' saquery NR
