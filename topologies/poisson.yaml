# Flows of mixed sizes arrive at random between random hosts. A flow's slowdown is its completion time over
# what it would take alone. `cdf` may also name a file of "bytes percent" rows.
description: Poisson arrivals at 30 % load, with slowdown percentiles
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
workloads:
  - kind: poisson
    cdf: [[1KB, 0], [10KB, 60], [100KB, 90], [1MB, 100]]
    load: 30%
    flows: 200
expect:
  - {value: workloads.poisson.slowdown_p50, min: 1, max: 2}
  - {value: workloads.poisson.slowdown_p99, min: 2}
