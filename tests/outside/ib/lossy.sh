#!/bin/bash
# With retries, OpenSM and ibnetdiscover get by on a link that loses MADs.
. "$TESTS/outside/lib.sh"

madlab fault add --at node0001:1 --drop 0.02
subnet_up node0001 --retries 7
count 32 '^Ca' ibnetdiscover
expect '[1-9][0-9]* fault' madlab stats
