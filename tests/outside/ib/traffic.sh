#!/bin/bash
# A flow of 40 Gb/s shows as that in perfquery and in sysfs, on the route that OpenSM gives it.
. "$TESTS/outside/lib.sh"

# carries GIGABITS COMMAND...: the words that the command prints grow at that rate. Each reading
# lies between two looks at the clock, so the bounds hold however slow the machine is.
carries() {
    local bits_per_microsecond=$(($1 * 1000)) times=() words=()
    shift
    for pause in 0.3 0; do
        times+=("${EPOCHREALTIME/./}")
        words+=("$("$@")")
        times+=("${EPOCHREALTIME/./}")
        sleep "$pause"
    done
    local bits=$(((words[1] - words[0]) * 32)) bits_of_mads=10000000
    local least=$((bits_per_microsecond * (times[2] - times[1]))) most=$((bits_per_microsecond * (times[3] - times[0])))
    ((bits >= least * 99 / 100 && bits <= most + bits_of_mads)) || fail "$* grew by $bits bits, not $least to $most"
}

# sent LID PORT
sent() {
    timeout 20 perfquery -x "$1" "$2" | sed -n 's/^PortXmitData:\.*//p'
}

uplink() {
    timeout 20 ibtracert "$(lid node0001)" "$(lid node0032)" | sed -n 's/^\[\([0-9]*\)\] -> switch.*"spine.*/\1/p'
}

subnet_up node0002
leaf=$(lid leaf001) first=$(uplink)
madlab traffic add --from node0001 --to node0032 --rate 40Gb/s
carries 40 cat /sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data
carries 40 sent "$leaf" "$first"
for port in 1 2 3 4 5 6 7 8; do
    [ "$port" = "$first" ] || (($(sent "$leaf" "$port") < 10000000)) || fail "port $port of leaf001 has the flow too"
done

madlab link down "leaf001:$first"
await 'gets 40 Gb/s' madlab traffic list
second=$(uplink)
[ "$second" != "$first" ] || fail "the route has not changed"
carries 40 sent "$leaf" "$second"
carries 0 sent "$leaf" "$first"
