# shellcheck shell=bash
# What the scripts here share. Each runs under `madlab exec`, in a directory of its own.
set -eu

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# expect PATTERN COMMAND...: the command succeeds, and a line of its output matches.
expect() {
    local pattern=$1 output
    shift
    output=$(timeout 120 "$@" 2>&1) || fail "$* exited with $?: $output"
    grep -Eq -- "$pattern" <<<"$output" || fail "$* did not print /$pattern/: $(head -60 <<<"$output")"
}

# refuse PATTERN COMMAND...: the command fails, and a line of its output matches.
refuse() {
    local pattern=$1 output
    shift
    if output=$(timeout 120 "$@" 2>&1); then fail "$* succeeded: $output"; fi
    grep -Eq -- "$pattern" <<<"$output" || fail "$* did not print /$pattern/: $output"
}

# count NUMBER PATTERN COMMAND...: so many lines of the command's output match.
count() {
    local wanted=$1 pattern=$2 output found
    shift 2
    output=$(timeout 120 "$@") || fail "$* exited with $?"
    found=$(grep -Ec -- "$pattern" <<<"$output" || true)
    [ "$found" = "$wanted" ] || fail "$* printed $found lines with /$pattern/, not $wanted"
}

# await PATTERN COMMAND...: sooner or later a line of the command's output matches.
await() {
    local pattern=$1 deadline=$((SECONDS + ${PATIENCE:-60}))
    shift
    until timeout 20 "$@" 2>&1 | grep -Eq -- "$pattern"; do
        [ "$SECONDS" -lt "$deadline" ] || fail "$* never printed /$pattern/: $(timeout 20 "$@" 2>&1 | tail -40)"
        sleep 0.1
    done
}

# field NAME SEND-ARGUMENTS...: one field of a response.
field() {
    local name=$1
    shift
    madlab send "$@" | awk -v name="$name:" '$1 == name { print $2 }'
}

lid() {
    field LID port-info --to "$1"
}

# opensm_on NODE ARGUMENTS...: starts OpenSM, with its log in NODE.log and its process id in NODE.pid.
opensm_on() {
    local node=$1
    shift
    mkdir -p "$node.cache"
    # shellcheck disable=SC2016
    OSM_CACHE_DIR=$node.cache OSM_TMP_DIR=$node.cache madlab exec --on "$node" -- \
        sh -c 'echo $$ >"$0.pid"; exec opensm -d 2 -f "$0.log" "$@"' "$node" "$@" >"$node.out" 2>&1 &
}

# subnet_up NODE ARGUMENTS...: the same, and waits until the subnet is up.
subnet_up() {
    opensm_on "$@"
    await 'SUBNET UP' cat "$1.log"
}

no_errors() {
    if grep -E ' ERR ' "$1"; then fail "$1 has errors"; fi
}
