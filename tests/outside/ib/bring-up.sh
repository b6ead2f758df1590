#!/bin/bash
# bring-up.sh FILE [OPENSM-ARGUMENTS...]: OpenSM brings the lab up, and ibnetdiscover gives FILE back.
. "$TESTS/outside/lib.sh"

file=$1
shift
expect 'State: Initializing' ibstat
# With --maxsmps 0, OpenSM outruns its own table of 1,000 requests.
OSM_UMAD_MAX_PENDING=20000 OSM_CACHE_DIR=. OSM_TMP_DIR=. timeout 100 opensm -o -f osm.log "$@" >osm.out
expect 'SUBNET UP' cat osm.log
no_errors osm.log
count 0 ' (Init|Armed) ' madlab node show
timeout 60 ibnetdiscover >found.topo
expect '^0 differences' topodiff "$file" found.topo
