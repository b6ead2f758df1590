#!/bin/bash
# Omni-Path's tools read what `madlab cable set` has written, from both ends.
. "$TESTS/outside/opa/lib.sh"

madlab cable set leaf001:5 VendorSN=XYZ12345 Temperature=71.5 Voltage=3.25 Length=30 VendorName=Acme
for end in "-l $(lid leaf001) -m 5" "-l $(lid spine001) -m 1"; do
    read -ra place <<<"$end"
    expect 'S/N XYZ12345 ' opasmaquery -o cableinfo "${place[@]}"
    expect '71\.50 C +3\.25 V' opasmaquery -o cableinfo "${place[@]}"
    expect 'AOC, +30m Acme ' opasmaquery -o cableinfo "${place[@]}"
done
expect '"VendorSN":"XYZ12345"' madlab send cable-info --to leaf001:5 --json
expect 'S/N ML[0-9]{8} ' opasmaquery -o cableinfo
expect 'P/N AOC-OPA-10M' opainfo
