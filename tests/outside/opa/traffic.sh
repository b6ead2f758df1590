#!/bin/bash
# A flow of 40 Gb/s shows as that in the fabric manager's PA, on the route that it has set.
. "$TESTS/outside/opa/lib.sh"

# The ports that the route leaves by, as the PA writes them.
exits() {
    madlab route node0001 node0008 | sed 's/ -> .*//; s/ HCA-1//' | while IFS=: read -r node port; do
        printf 'LID:0x%04x Port:%s\n' "$(lid "$node")" "$port"
    done | sort
}

# Each port that the PA says is in use. One that is not at 40% of its link, or nearly, is marked.
used() {
    timeout 20 opapaquery -o focusPorts -g All -f utilhigh -S 0 -r 8 | awk '
        /:LID:/ { sub(/^ *[0-9]+:/, ""); port = $1 " " $2 }
        $1 == "Value:" && $2 > 0 { print port ($2 >= 39 && $2 <= 41 && $4 == 0 ? "" : " at " $2) }' | sort
}

shows_on_its_route() {
    local deadline=$((SECONDS + 60))
    [ "$(exits | wc -l)" = 4 ] || fail "the route is $(exits)"
    until [ "$(used)" = "$(exits)" ]; do
        [ "$SECONDS" -lt "$deadline" ] || fail "the PA has $(used), and not $(exits)"
        sleep 0.3
    done
}

swept node0001 6 8
madlab traffic add --from node0001 --to node0008 --rate 40Gb/s
shows_on_its_route
madlab link down "$(madlab route node0001 node0008 | sed -n '2s/ -> .*//p')"
await 'gets 40 Gb/s' madlab traffic list
shows_on_its_route
