# From h1, h2 is two links of 100G away. h4 is four links away, and the last has 25G. Each link delays by 1 us, and
# 4,096 of each 4,178 bytes on it are payload. Debian's ucx_perftest needs `-P 0` to run without mpirun.
description: ucx_perftest measures what the links predict
topology:
  leaves: 2
  spines: 1
  hosts_per_leaf: 2
  unequal: [{between: [h4, leaf2], rate: 25G}]
nic: {congestion_control: none}
setup:
  packages: [ucx-utils]
  files: [ucx-perftest.txt]
commands:
  - name: near-server
    host: h2
    run: ucx_perftest -P 0 -b ucx-perftest.txt
    ready: {port: 13337}
    # UCX may not fall back to TCP. The other settings only make it, and the MPI that it is linked with, start sooner.
    env: &env {UCX_TLS: rc, UCX_IB_RX_QUEUE_LEN: 256, OMPI_MCA_pml: ob1, OMPI_MCA_btl: self, OMPI_MCA_osc: sm}
  - {name: far-server, host: h4, run: ucx_perftest -P 0 -b ucx-perftest.txt, ready: {port: 13337}, env: *env}
  - name: near
    host: h1
    run: ucx_perftest -P 0 -b ucx-perftest.txt -f -v h2
    env: *env
    figures: &figures
      - {name: latency_us, pattern: '^latency,(?:[^,]+,){3}([^,]+)'}
      - {name: gbps, pattern: '^bandwidth,(?:[^,]+,){5}([^,]+)', scale: 0.008388608}  # from MiB/s
  - name: far
    host: h1
    after: [near]
    run: ucx_perftest -P 0 -b ucx-perftest.txt -f -v h4
    env: *env
    figures: *figures
expect:
  - {value: commands.near.latency_us, near: 2.02, within: 1%}
  - {value: commands.far.latency_us, near: 4.06, within: 1%}
  # UCX's headers and handshakes take a little of the 98.0 and the 24.5 Gb/s.
  - {value: commands.near.gbps, min: 95, max: 98.04}
  - {value: commands.far.gbps, min: 23.75, max: 24.51}
  - {value: "ports.leaf1:h2.tx_roce_bytes", min: 12582912}
  - {value: "ports.leaf2:h4.tx_roce_bytes", min: 12582912}
  - {value: alarms, is: []}
