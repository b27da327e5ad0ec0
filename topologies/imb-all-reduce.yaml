# Four ranks sum 8 bytes in two rounds: one within each leaf, over two links, and one over the spine, over four.
# A link takes 1 us, and about 0.12 us for the frame.
description: The Intel MPI Benchmarks' all-reduce takes the time of six links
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
expect:
  - {value: commands.imb.all_reduce_us, near: 6.7, within: 10%}
  - {value: "ports.h1:leaf1.tx_roce_bytes", min: 1000}
  - {value: "ports.h6:leaf2.tx_roce_bytes", min: 1000}
  - {value: alarms, is: []}
