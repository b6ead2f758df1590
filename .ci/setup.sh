# shellcheck shell=bash
# Installs the outside programs, and finds the real clusters' topology files.

packages=(
    gcc libc6-dev python3 shellcheck mypy pyflakes3 tshark qemu-system-x86 binutils g++
    libibumad-dev libibverbs-dev infiniband-diags opensm ibutils opa-fm opa-basic-tools opa-fastfabric
    ibverbs-utils golang-go prometheus-node-exporter curl chromium eslint python3-pytest
)
# tools/run-in-linux needs apt's lists, to find Debian's kernel.
if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ] ||
    ! apt-cache show linux-image-amd64 >/dev/null 2>&1; then
    as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi

# They are other people's data, so they are not in the repository.
export MADLAB_TOPOLOGIES=${MADLAB_TOPOLOGIES:-$PWD/../shared/topologies}
without_topologies=()
if [ ! -d "$MADLAB_TOPOLOGIES" ]; then
    echo "There is no $MADLAB_TOPOLOGIES: the tests on real clusters are NOT run." >&2
    # shellcheck disable=SC2034
    without_topologies=(--skip real_cluster)
fi

# Debian's rdma-core is old, so the tests also run conda-forge's.
export MADLAB_RDMA_CORE=${MADLAB_RDMA_CORE:-$PWD/target/rdma-core}
without_rdma_core=()
if [ ! -d "$MADLAB_RDMA_CORE" ] && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$MADLAB_RDMA_CORE" --channel conda-forge rdma-core
fi
if [ ! -d "$MADLAB_RDMA_CORE" ]; then
    echo "There is no micromamba: the test of the newest rdma-core is NOT run." >&2
    # shellcheck disable=SC2034
    without_rdma_core=(--skip newest_rdma_core)
fi
# Each build here is from nothing, and is quicker without these. A panic still names its line.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
