#!/bin/bash
# kills.sh INTERCEPT: kills the program, `exec` or the server, and checks that no process is left.
# It needs ./blocking, built from blocking.c. It runs outside any lab.
set -euo pipefail

# has_ended PID: within 20 s. A zombie has ended, though nobody may be there to reap it.
has_ended() {
    for _ in $(seq 400); do
        grep -qs '^State:[^Z]*$' "/proc/$1/status" || return 0
        sleep 0.05
    done
    echo "process $1 is left" >&2
    kill -9 "$1"
    return 1
}

trap 'jobs -p | xargs -r kill -9' EXIT

# With a pause of "ready" both children have their devices; with the others they are on their way.
for pause in ready 0 0.02 0.1; do
    for victim in program exec server own-lab; do
        rm -f lab.sock ready pids
        touch ready pids
        madlab serve --generate star:2 --socket lab.sock >ready &
        server=$!
        until [ -s ready ]; do sleep 0.01; done
        lab=(--socket lab.sock)
        [ "$victim" != own-lab ] || lab=(--generate star:2)
        # shellcheck disable=SC2016
        TMPDIR=$PWD madlab exec "${lab[@]}" --intercept "$1" -- \
            sh -c 'echo $$; ./blocking read & ./blocking poll & wait' >pids 2>/dev/null &
        exec=$!
        if [ "$pause" = ready ]; then
            until [ "$(wc -l <pids)" = 3 ]; do sleep 0.01; done
        else
            [ "$victim" != program ] || until [ -s pids ]; do sleep 0.01; done
            sleep "$pause"
        fi
        case $victim in
            program) kill -9 "$(head -1 pids)" ;;
            exec | own-lab) kill -9 "$exec" ;;
            server) kill -9 "$server" ;;
        esac
        has_ended "$exec"
        while read -r pid; do has_ended "$pid"; done < <(grep -x '[0-9]*' pids)
        kill "$server" 2>/dev/null || true
        wait "$server" "$exec" || true
    done
done
