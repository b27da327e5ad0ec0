# Open MPI sums 1 MB three times. Each rank must send at least 1.5 MB a round, and the port counters show
# that it went as RoCE. Try --set workloads.0.stack=libfabric.
description: Open MPI all-reduces over UCX on four hosts
topology: {leaves: 2, spines: 1, hosts_per_leaf: 2}
# For the native engine, on which UCX times its set-up by the real cycle counter.
slowdown: 2048
setup:
  packages: [openmpi-bin, libopenmpi-dev]
  files: [mpi-all-reduce.c]
  build: mpicc -O2 mpi-all-reduce.c -o all-reduce
workloads:
  - {kind: mpi, stack: ucx, run: [./all-reduce]}
expect:
  - {value: "commands.mpi:mpirun.stdout", has: "4 ranks: the sum is right"}
  - {value: "ports.h1:leaf1.tx_roce_bytes", min: 4500000}
  - {value: "ports.h4:leaf2.tx_roce_bytes", min: 4500000}
  - {value: "ports.leaf1:spine1.tx_roce_bytes", per: "ports.leaf1:spine1.tx_bytes", min: 0.98}
