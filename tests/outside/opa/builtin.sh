#!/bin/bash
# Omni-Path's tools get right answers from the built-in administrator, on fat-tree:8,2.
. "$TESTS/outside/opa/lib.sh"

expect 'SM: leaf001 .*State: Master' opafabricinfo
expect 'Number of HFIs: 32$' opafabricinfo
expect 'Number of Switches: 12$' opafabricinfo
expect 'Number of Links: 64$' opafabricinfo
count 44 'NodeGuid:' opasaquery -o node
count 128 '^LID:' opasaquery -o link
