# h4's link has come up at 10G. Its 125 KB of each step take 102 us there, and every rank waits. Control: torch-train.
description: One slow link slows PyTorch's steps, and leaves its loss alone
topology:
  leaves: 2
  spines: 1
  hosts_per_leaf: 2
  unequal: [{between: [h4, leaf2], rate: 10G}]
setup:
  packages: [python3-torch, openmpi-bin]
  imports: [torch, torch._dynamo]
  env: {UCX_MODULES: ib}  # UCX reads this as it loads, which is when torch does
  files: [torch-train.py]
  memory: 2GiB
workloads:
  - kind: mpi
    name: train
    run: [warm-python, torch-train.py]
    figures:
      - {name: step_us, pattern: 'median step: (\S+) us'}
      - {name: last_loss, pattern: ', loss (\S+),', take: last}
      - {name: loss_difference, pattern: 'difference in loss: (\S+)'}
expect:
  - {value: "commands.train:mpirun.loss_difference", max: 0.000001}
  - {value: "commands.train:mpirun.last_loss", near: 0.14119, within: 0.0001}
  # The least is the slowest link's time for those bytes. Four rounds of messages add their latency.
  - {value: "commands.train:mpirun.step_us", min: 102, max: 160}
  - {value: "ports.h1:leaf1.tx_roce_bytes", min: 1001520}
  - {value: "ports.h4:leaf2.tx_roce_bytes", min: 1001520}
  - {value: "ports.leaf1:spine1.tx_roce_bytes", per: "ports.leaf1:spine1.tx_bytes", min: 0.9}
