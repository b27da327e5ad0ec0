# No rank takes part in the incast, but its pauses fill the uplinks, and each all-reduce waits in their queues.
# Intel's MPI spends its first 250 ms measuring the cycle counter. Control: imb-all-reduce.
description: An incast beside it slows an all-reduce of the Intel MPI Benchmarks
topology: {leaves: 2, spines: 1, hosts_per_leaf: 4, rate: 10G}
switch: {pfc: {xoff: 50KB}}
nic: {congestion_control: none}
setup:
  conda: [impi_rt=2021.17.0]
  memory: 2GiB
commands:
  - name: imb
    host: h1
    run: >
      with-dscp 26 with-conda mpiexec -bootstrap rsh -bootstrap-exec on-host -hosts h1,h2,h5,h6 -ppn 1 -n 4
      IMB-MPI1 Allreduce -npmin 4 -msglog 3:3 -zero_size off -iter 5 -iter_policy off -sync off
    env: {I_MPI_FABRICS: ofi, FI_PROVIDER: verbs}
    figures:
      - {name: all_reduce_us, pattern: '^ +8 .* (\S+)$'}
flows:
  - {name: a, from: h3, to: h8, bytes: 25MB, start: 255ms}
  - {name: b, from: h7, to: h8, bytes: 25MB, start: 255ms}
expect:
  # Two queues of 50 KB drain at 5G, which takes 160 us. They hold up only the messages from leaf1 to leaf2.
  - {value: commands.imb.all_reduce_us, min: 40, max: 200}
  - {value: "ports.h1:leaf1.tx_roce_bytes", min: 1000}
  - {value: "ports.h6:leaf2.tx_roce_bytes", min: 1000}
  - {value: "ports.*.buffer_drops", is: 0}
