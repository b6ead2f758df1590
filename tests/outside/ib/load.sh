#!/bin/bash
# 200 clients at once, and 10,000 MADs in flight from one.
. "$TESTS/outside/lib.sh"

cc -O2 -o smp_rate "$TOOLS/smp_rate.c" -libumad
expect '^30000 replies' ./smp_rate 30000 10000

listeners=()
for oui in $(seq 200); do
    madlab recv --on "$(printf node%04d $((oui % 31 + 2)))" --class 0x30 --oui "$oui" --count 1 >"got.$oui" 2>&1 &
    listeners+=($!)
done
await '^200$' sh -c 'madlab stats | grep -c "serves 127 methods"'
clients=()
for client in $(seq 200); do
    timeout 100 ./smp_rate 500 8 >"rate.$client" &
    clients+=($!)
done
for oui in $(seq 200); do
    expect 'success' madlab send --to "$(printf node%04d $((oui % 31 + 2)))" --class 0x30 --oui "$oui"
done
for process in "${listeners[@]}" "${clients[@]}"; do
    wait "$process" || fail "a client exited with $?"
done
count 200 '^500 replies' sh -c 'cat rate.*'
