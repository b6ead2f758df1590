#!/bin/bash
# Plays an incident to Prometheus's node_exporter, and checks the metrics that an alert would use.
#
#     madlab exec --generate rail:4,2 -- ./test.sh
set -euo pipefail
log=$(mktemp)
trap 'rm "$log"' EXIT

# The exporter runs unmodified on node0002, and ends with the lab. It logs the free port that it takes.
madlab exec --on node0002 -- prometheus-node-exporter --web.listen-address 127.0.0.1:0 \
    --collector.disable-defaults --collector.infiniband 2>"$log" &
until address=$(grep -m1 'Listening on' "$log" | grep -o '127\.0\.0\.1:[0-9]*'); do
    if [ -z "$(jobs -r)" ] || [ "$SECONDS" -gt 60 ]; then
        cat "$log" >&2
        exit 1
    fi
    sleep 0.1
done

# expect METRIC DEVICE CONDITION: the exporter has the metric, and its value meets the condition.
expect() {
    local metric="node_infiniband_$1{device=\"$2\",port=\"1\"}"
    if curl --silent --show-error --noproxy '*' --max-time 30 "http://$address/metrics" |
        awk -v metric="$metric" "\$1 == metric && \$2 $3 { met = 1 } END { exit !met }"; then
        echo "ok: $1 of $2 $3"
    else
        echo "FAILED: $1 of $2 $3" >&2
        exit 1
    fi
}

expect port_errors_received_total mlx5_1 '== 0'
madlab play "$(dirname "$0")/incident.txt" --speed 1800 >/dev/null
expect port_data_transmitted_bytes_total mlx5_1 '> 1e9'
expect port_errors_received_total mlx5_1 '> 0'
expect link_downed_total mlx5_1 '== 1'
expect link_downed_total mlx5_0 '== 0'
