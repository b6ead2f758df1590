#!/bin/bash
# Started on a lab that has the built-in manager, OpenSM becomes master.
. "$TESTS/outside/lib.sh"

expect "sm lid $(lid leaf001) .*SMINFO_MASTER" sminfo
subnet_up node0032
expect "sm lid $(lid node0032) .*SMINFO_MASTER" sminfo
count 0 'built-in' madlab stats
no_errors node0032.log
