format: 1
description: Commands, files, a program as a fault and a capture
seed: 1
profile: lossless
topology: {leaves: 1, spines: 0, hosts_per_leaf: 2, pods: 1, cores: 0, rails: 1, planes: 1, rate: 100G, delay: 1us, mtu: 1024, ip: 4}
switch:
  pfc:
    priorities: [3]
    alpha: 1/8
    xoff: null
    xon: null
    headroom: auto
    quanta: 65535
  dscp_map: nvidia
  classes:
    0: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    1: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    2: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    3: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    4: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    5: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    6: {strict: true, weight: auto, alpha: null, reserve: 0MB}
    7: {strict: false, weight: auto, alpha: null, reserve: 0MB}
  dcbx: off
  ecn: {kmin: 100KB, kmax: 400KB, pmax: 20%}
  watchdog: false
  trim: false
  buffer: 4MB
  pools: null
  credits: false
  routing: ecmp
  hash:
    seed: 0
    fields: [src_ip, dst_ip, protocol, src_port, dst_port]
  flowlet_gap: 256us
  reroute: 1ms
nic:
  pfc:
    priorities: [3]
  dscp_map: nvidia
  classes:
    0: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    1: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    2: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    3: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    4: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    5: {strict: false, weight: auto, alpha: null, reserve: 0MB}
    6: {strict: true, weight: auto, alpha: null, reserve: 0MB}
    7: {strict: false, weight: auto, alpha: null, reserve: 0MB}
  dcbx: off
  congestion_control: dcqcn
  dcqcn: {preset: mlx5, g: 5/1024, alpha_period: 1us, increase_period: 300us, byte_counter: 2097088B, fast_steps: 1, additive_step: 5M, hyper_step: 50M, min_rate: 1M, cut_period: 4us, cnp_interval: 
      4us}
  ecn_capable: true
  recovery: go-back-n
  reorder_buffer: 4MB
  reorder_window: auto
  paths: 1
  window: auto
  roce: v2
  timeout: 1ms
  retries: 7
  ack_every: 8
overrides: {}
setup:
  packages: []
  files: [files/greet.sh]
  build: null
  memory: auto
slowdown: auto
sample: 20us
capture: [h2:leaf1]
fct_offset: 0us
faults:
- {port: leaf1:h2, program: programs/0/every-100th.c, start: 0us}
flows: []
workloads:
- deadline: 1s
  timeout: 300s
  kind: pingpong
  name: pingpong
  start: 0us
  dscp: 26
  from: h1
  to: h2
  size: 64B
  iterations: 5
  options: []
commands:
- deadline: 1s
  timeout: 300s
  name: greet
  host: h1
  run: sh greet.sh
  after: []
  start: 0us
  env: {}
  input: ''
  user: root
  rdma: false
  fabric_time: true
expect: []
limit: 5s
