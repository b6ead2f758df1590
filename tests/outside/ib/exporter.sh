#!/bin/bash
# Prometheus's node_exporter, with no path flag, on a host of 8 adapters.
set -euo pipefail

madlab exec --on node0003 -- prometheus-node-exporter --web.listen-address 127.0.0.1:0 \
    --collector.disable-defaults --collector.infiniband 2>exporter.log &
for _ in $(seq 300); do
    address=$(grep -m1 'Listening on' exporter.log | grep -o '127\.0\.0\.1:[0-9]*') && break
    sleep 0.1
done

scrape() { curl --silent --fail --noproxy '*' --max-time 60 "http://$address/metrics" >metrics; }
scrape
grep -qx 'node_scrape_collector_success{collector="infiniband"} 1' metrics
[ "$(grep -c '^node_infiniband_state_id{device="mlx5_[0-7]",port="1"} 4$' metrics)" = 8 ]

errors='node_infiniband_port_errors_received_total{device="mlx5_5",port="1"}'
grep -qx "$errors 0" metrics
madlab counters set 'node0003 mlx5_5' PortRcvErrors=42
scrape
grep -qx "$errors 42" metrics
