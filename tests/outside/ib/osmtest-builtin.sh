#!/bin/bash
# OpenSM's tests of an administrator pass against the built-in one.
. "$TESTS/outside/lib.sh"

passes() {
    expect "TEST \"$1\" PASS" osmtest -l "$1.log" "${@:2}"
}

# This flow sleeps for 10 s, until a lease is over.
passes 'Services Registration' -f s &
services=$!
passes 'Create Inventory' -f c
passes Multicast -f m
passes Multicast -f m --grh
count 1 MGID saquery -g
# Built for libibumad, this flow only reads ClassPortInfo. tests/library/subscriptions.rs has the Reports.
passes 'Event Forwarding' -f e
passes 'QoS: VLArb and SLtoVL' -f q
wait "$services"
