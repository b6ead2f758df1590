#!/bin/bash
# The fabric manager takes in both ports of a host that has two cables.
. "$TESTS/outside/opa/lib.sh"

swept one 1 3
expect 'Number of Links: 3$' opafabricinfo
expect 'No Records Returned' opasaquery -o quarantine
# These GUIDs do not start with a zero, which opa-fm needs help with.
count 1 NodeGUID madlab sa node NodeGUID=0x24be05ff00000010 --json
