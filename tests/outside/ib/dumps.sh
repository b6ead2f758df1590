#!/bin/bash
# What each stock tool dumps of a lab loads as the same cabling. The lab has no manager yet.
. "$TESTS/outside/lib.sh"

# cabling OPTIONS...: the number of nodes, and each cable with its LIDs, port GUIDs and rate.
# OpenSM writes only 63 bytes of a description.
cabling() {
    timeout 120 madlab exec "$@" -- ibnetdiscover -l | wc -l
    timeout 120 madlab exec "$@" -- ibnetdiscover -p | grep -F ' - ' |
        sed -E "s/'([^']{63})[^']'/'\1'/g" | sort
}

# Without LIDs, plain iblinkinfo has only descriptions and port numbers to join its lines by.
timeout 120 iblinkinfo >unmanaged.txt
cabling >unmanaged.cabling
cabling -t unmanaged.txt --sm none | diff unmanaged.cabling - || fail "unmanaged.txt differs"

timeout 120 env OSM_CACHE_DIR=. OSM_TMP_DIR=. opensm --once -D 0x43 -f opensm.log >opensm.out
timeout 120 iblinkinfo >plain.txt
timeout 120 iblinkinfo -l -p >line.txt
timeout 120 ibnetdiscover -p >ports.txt
cabling >original.cabling
for dump in plain.txt ports.txt opensm-subnet.lst; do
    cabling -t "$dump" | diff original.cabling - || fail "$dump differs"
done
# These lines do not say what kind a node is, so a router comes back as an adapter.
sed -E 's/(^|- )RT /\1CA /g' original.cabling | sort >adapters.cabling
cabling -t line.txt | sort | diff adapters.cabling - || fail "line.txt differs"
# This has no GUIDs of hosts, so only the cables are compared.
timeout 120 iblinkinfo --switches-only >switches.txt
timeout 120 madlab check --against switches.txt >found || [ $? = 1 ]
count 0 '^(missing|unexpected|miswired)' cat found
expect '^[0-9]+ nodes' cat found

# The tools' own map works on a twin, and ours leaves what they read alone.
echo "$(timeout 120 ibswitches | awk 'NR == 1 { print $3 }') \"renamed\"" >names
expect '"renamed"' madlab exec -t line.txt -- iblinkinfo --node-name-map names
count 0 renamed madlab exec -t line.txt --node-name-map names -- iblinkinfo
