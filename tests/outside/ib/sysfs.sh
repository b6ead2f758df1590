#!/bin/bash
# A program that keeps a file of sysfs open, in plain, 64-bit and fortified builds.
. "$TESTS/outside/lib.sh"

for flags in -O0 '-O2 -D_FORTIFY_SOURCE=3 -D_FILE_OFFSET_BITS=64'; do
    # shellcheck disable=SC2086
    cc $flags -o sysfs "$TESTS/outside/ib/sysfs.c"
    timeout 60 ./sysfs || fail "with $flags"
done
