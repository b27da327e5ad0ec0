# Four ranks train a network of 20,865 parameters for eight steps, over MPI and UCX. In each step, every rank sends
# 1.5 times the 83,460 bytes of gradients. The first run imports torch, which takes a minute or more.
description: PyTorch trains on four hosts, with the loss of one host
topology: {leaves: 2, spines: 1, hosts_per_leaf: 2}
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
  - {value: "commands.train:mpirun.step_us", min: 10.2, max: 40}
  - {value: "ports.h1:leaf1.tx_roce_bytes", min: 1001520}
  - {value: "ports.h4:leaf2.tx_roce_bytes", min: 1001520}
  - {value: "ports.leaf1:spine1.tx_roce_bytes", per: "ports.leaf1:spine1.tx_bytes", min: 0.9}
