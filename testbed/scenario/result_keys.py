"""The names in result.json, so that a mistyped `expect` is refused before anything runs."""

from testbed.scenario import counters

FLOW = (
    *("name", "from", "to", "status", "error", "bytes", "delivered_bytes", "fct_us", "goodput_gbps"),
    *("start_us", "dscp", "paths", "lost_on", *counters.names("flows")),
)
COMMAND = ("name", "host", "status", "error", "exit_status", "start_us", "time_us", "roce_bytes", "stdout", "stderr")
WORKLOAD = (
    *("name", "kind", "status", "error", "time_us", "flows", "bytes", "goodput_gbps"),
    *("slowdown_p50", "slowdown_p95", "slowdown_p99", "algorithm_gbps", "bus_gbps"),
    *("message_rate_mpps", "latency_us", "latency_p99_us", "round_trip_us", "pings"),
)
SCALARS = ("valid", "seed", "duration_us", "slowdown")
FINDINGS = (
    *("deadlock", "pause-storm", "slow-receiver", "pause-tree", "victim-flow", "pfc-idle", "watchdog"),
    *("headroom-overflow", "lossy-class", "buffer-overflow", "lossy-link", "link-down", "mtu-mismatch"),
    *("no-route", "retransmission", "window-limited", "dcbx-adopted", "dcbx-mismatch", "fault-never-hit"),
    *("ecmp-collision", "reordering", "paths-retired", "trimming"),
)
