#!/bin/bash
# sweep.sh SWITCHES HOSTS LINKS: the fabric manager brings the lab up, with every route complete.
. "$TESTS/outside/opa/lib.sh"

expect 'PortState: +Init' opainfo
swept node0001 "$1" "$2"
expect "Number of HFIs: $2\$" opafabricinfo
expect "Number of Switches: $1\$" opafabricinfo
expect "Number of Links: $3\$" opafabricinfo
expect 'No Records Returned' opasaquery -o quarantine
expect '^0 Incomplete Route' opareport -q -o validateroutes
count $(($1 + $2)) 'NodeGuid:' opasaquery -o node
count $(($1 + $2)) NodeGUID madlab sa node --json
count $((2 * $3)) FromLID madlab sa link --json
no_complaints node0001
