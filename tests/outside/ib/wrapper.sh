#!/bin/bash
# The wrapper serves select, epoll, fork, dup and cancellation, in plain, 64-bit and fortified builds.
. "$TESTS/outside/lib.sh"

for flags in -O0 '-O2 -D_FORTIFY_SOURCE=3' '-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64'; do
    # shellcheck disable=SC2086
    cc $flags -o wrapper "$TESTS/outside/ib/wrapper.c" -libumad -pthread
    timeout 60 ./wrapper || fail "with $flags"
    # shellcheck disable=SC2086
    cc $flags -o paths "$TESTS/outside/ib/paths.c"
    timeout 60 ./paths || fail "paths, with $flags"
done
expect '^mlx5_0 4: ACTIVE$' python3 -c '
import pathlib
device, = pathlib.Path("/sys/class/infiniband").iterdir()
print(device.name, (device / "ports/1/state").read_text(), end="")'
expect 'umad0' ls -l /dev/infiniband
echo 'int main(void) { return 0; }' | cc -static -x c -o static -
refuse 'statically linked' madlab exec --intercept preload -- ./static
