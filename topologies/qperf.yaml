# h1 has a line to each of two other sites: 50 km of 500M, and 200 km of 100M. qperf runs each test for at least a
# second, so short and fast links would take millions of packets.
description: qperf measures the latency and the bandwidth of long lines
topology:
  hosts: [h1, h2, h3]
  switches: [home, near, far]
  links:
    - [h1, home]
    - [h2, near]
    - [h3, far]
    - {between: [home, near], rate: 500M, length: 50km}
    - {between: [home, far], rate: 100M, length: 200km}
setup:
  packages: [qperf]
commands:
  - {name: near-server, host: h2, run: with-dscp 26 qperf, ready: {port: 19765}}
  - {name: far-server, host: h3, run: with-dscp 26 qperf, ready: {port: 19765}}
  - name: near
    host: h1
    run: with-dscp 26 qperf h2 --use_cm 1 --time 1 --unify_units --precision 5 rc_lat rc_bw
    figures: &figures
      - {name: latency_us, pattern: 'latency += +(\S+) ns', scale: 0.001}
      - {name: mbps, pattern: 'bw += +(\S+) bytes/sec', scale: 0.000008}
  - name: far
    host: h1
    after: [near]
    run: with-dscp 26 qperf h3 --use_cm 1 --time 1 --unify_units --precision 5 rc_lat rc_bw
    figures: *figures
expect:
  # 1 us for each 198 m, 2 us for the hosts' links, and the line's time for an ACK and a message, of 86 bytes each.
  - {value: commands.near.latency_us, near: 257.3, within: 0.5%}
  - {value: commands.far.latency_us, near: 1025.9, within: 0.5%}
  # Of each 4,178 bytes on the line, 4,096 are payload.
  - {value: commands.near.mbps, near: 490.2, within: 1%}
  - {value: commands.far.mbps, near: 98.0, within: 1%}
  - {value: "ports.home:near.tx_roce_bytes", min: 60000000}
  - {value: "ports.home:far.tx_roce_bytes", min: 12000000}
  - {value: alarms, is: []}
