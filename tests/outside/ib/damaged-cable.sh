#!/bin/bash
# OpenSM's performance manager logs a damaged cable, OpenSM gets its traps, and `check` names it.
. "$TESTS/outside/lib.sh"

subnet_up node0001 --perfmgr --perfmgr_sweep_time_s 1
madlab link damage leaf002:3 --ber 1e-9
await 'SymbolErrorCounter : [0-9]+ : node "leaf002".* port 3 connected to "spine001"' cat node0001.log
await 'PortRcvErrors : [0-9]+ : node "spine001".* connected to "leaf002"' cat node0001.log
refuse 'leaf002:3.*SymbolErrorCounter' madlab check
if grep ' ERR ' node0001.log | grep -v '"leaf002"'; then fail "OpenSM blames another cable"; fi
if grep 'num:129' node0001.log; then fail "errors below OpenSM's thresholds led to a trap"; fi

madlab link damage leaf002:3 --ber 1e-5
for trap in 129 130 131; do
    await "num:$trap .* from LID:$(lid leaf002) Port 3" cat node0001.log
done
