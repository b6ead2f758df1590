#!/bin/bash
# The fabric manager and Omni-Path's tools see a cable get worse, lose a lane, and die.
. "$TESTS/outside/opa/lib.sh"

swept node0001 6 8
leaf=$(lid leaf002)
madlab link damage leaf002:3 --ber 1e-9
expect 'Link Qual Indicator +3 ' opapmaquery -o getportstatus -l "$leaf" -m 3

madlab link damage leaf002:3 --ber 1e-6
expect 'LinkWidthDnGrd +ActTx: 3 +Rx: 3' opaportinfo -l "$leaf" -m 3
await 'LINKDOWNGRADE trap' cat node0001/fm.log
await 'LOCAL LINK INTEGRITY' cat node0001/fm.log

madlab link damage leaf002:3 --ber 1e-2
await 'LinkDownReason: +Exc Buf OVR' opaportinfo -l "$leaf" -m 3
madlab link restore leaf002:3
await ' Active .* 4xEDR' madlab node show leaf002:3
await 'Link Qual Indicator +5 ' opapmaquery -o getportstatus -l "$leaf" -m 3
