# Runs the three recipes on each push. Copy it to .github/workflows/, and put your own tests in
# their place. Set the repository's variable MADLAB_GIT to the URL of madlab's repository, and
# MADLAB_REV to the commit that you test with.
name: Fabric tests
on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4

      - name: Install the programs that the tests run
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends infiniband-diags python3-pytest prometheus-node-exporter

      - name: Keep madlab between runs
        id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/madlab
          key: madlab-ubuntu-24.04-${{ vars.MADLAB_REV }}

      - name: Build madlab
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          MADLAB_GIT: ${{ vars.MADLAB_GIT }}
          MADLAB_REV: ${{ vars.MADLAB_REV }}
        run: cargo install --locked --git "$MADLAB_GIT" --rev "$MADLAB_REV" madlab

      - name: pytest
        working-directory: examples/recipes/pytest
        run: pytest

      - name: Go
        working-directory: examples/recipes/go
        run: go test -v -exec 'madlab exec --generate rail:4,8 --on node0002 --'

      - name: Exporter
        working-directory: examples/recipes/exporter
        run: madlab exec --generate rail:4,2 -- ./test.sh
