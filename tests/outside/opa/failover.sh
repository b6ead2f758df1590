#!/bin/bash
# A pulled cable is swept away, a standby takes over, and the manager ends well.
. "$TESTS/outside/opa/lib.sh"

swept node0001 12 32
master=$!
madlab link down leaf002:5
await 'Number of Links: 63$' opafabricinfo
expect 'trap|Trap|TRAP' cat node0001/fm.log
expect '^0 Incomplete Route' opareport -q -o validateroutes

fm_on node0032
await 'Standby' opafabricinfo
kill -TERM "$(cat node0001/pid)"
wait "$master" || fail "sm exited with $?"
PATIENCE=90 await 'node0032 HCA-1 .*Master' opafabricinfo
