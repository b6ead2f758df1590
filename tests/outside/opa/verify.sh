#!/bin/bash
# verify.sh FILE: the lab, which was loaded from FILE, is what FILE says.
. "$TESTS/outside/opa/lib.sh"

swept node0001 12 32
timeout 60 opareport -q -o verifyall -T "$1" >verified
expect '^64 of 64 Input Links Checked' cat verified
expect 'Total of 0 Incorrect Links found' cat verified
count 0 '[1-9][0-9]* (Missing|Unexpected|Misconnected|Duplicate|Different|Incorrect)' cat verified
