#!/bin/bash
# credit-loops.sh [loop|none]: `madlab check` and opareport agree on whether opa-fm's routes have a
# credit loop. If a verdict is given, it is that.
. "$TESTS/outside/opa/lib.sh"

fm_on "$(madlab discover --json | head -1 | grep -Eo '"NodeGUID":"[^"]*' | head -1 | cut -d '"' -f 4)"
await 'DISCOVERY CYCLE END' sh -c 'cat ./*/fm.log'
madlab check >found || [ $? = 1 ]
count 0 '^(incomplete|no-master|unreachable|forwarding-loop)' cat found
expect '^[0-9]+ nodes' cat found
ours=none
if grep -q '^credit-loop' found; then ours=loop; fi
[ "$ours" = "${1:-$ours}" ] || fail "the verdict is not $1: $(cat found)"

timeout 120 opareport -q -o validatecreditloops >theirs 2>&1 || true
case $ours in
loop) expect 'Deadlock detected' cat theirs ;;
none) expect 'Routes are deadlock free' cat theirs ;;
esac
echo "$ours"
