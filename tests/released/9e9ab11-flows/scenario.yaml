format: 1
description: Flows, a workload, faults and an override, with Bob's "quotes" in the text
seed: 1
profile: lossless
topology: {leaves: 2, spines: 2, hosts_per_leaf: 2, pods: 1, cores: 0, rails: 1, planes: 1, rate: 100G, delay: 1us, mtu: 4096, ip: 4}
switch:
  pfc:
    priorities: [3]
    alpha: null
    xoff: 40KB
    xon: 32KB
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
  reroute: 20us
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
overrides:
  leaf2:h4:
    pfc:
      priorities: [3]
      alpha: null
      xoff: 40KB
      xon: 32KB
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
    ecn: {kmin: 20KB, kmax: 80KB, pmax: 20%}
    watchdog: false
    trim: false
setup:
  packages: []
  files: []
  build: null
  memory: auto
slowdown: auto
sample: 20us
capture: []
fct_offset: 0us
faults:
- port: leaf2:h4
  drop: {flow: a, psn: 20, transmission: 1}
  start: 0us
- {link: leaf1:spine2, down: true, start: 200us}
flows:
- {name: a, from: h1, to: h4, bytes: 400KB, program: builtin, verb: write, start: 0us, qps: 1, message: 1MiB, in_flight: auto, dscp: 26}
- {name: b, from: h3, to: h4, bytes: 400KB, program: builtin, verb: read, start: 0us, qps: 1, message: 1MiB, in_flight: auto, dscp: 26}
workloads:
- {kind: all-reduce, name: ring, start: 230us, dscp: 26, qps: 1, hosts: all, bytes: 40KB, algorithm: ring}
commands: []
expect:
- {value: flows.a.status, is: ok}
limit: 200ms
