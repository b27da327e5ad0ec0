# From h1, h2 is two links of 100G away. h4 is four links away, and the last has 25G. A message takes 1 us for each
# link, plus the time of all its frames on the slowest link, plus that of one frame on each of the others.
description: libfabric's fi_pingpong measures what the links predict
topology:
  leaves: 2
  spines: 1
  hosts_per_leaf: 2
  unequal: [{between: [h4, leaf2], rate: 25G}]
nic: {congestion_control: none}
setup:
  packages: [libfabric-bin]
commands:
  - {name: server-1, host: h2, run: with-dscp 26 fi_pingpong -p verbs -e msg -c -I 100 -S 64 -B 7001, ready: {port: 7001}}
  - {name: server-2, host: h4, run: with-dscp 26 fi_pingpong -p verbs -e msg -c -I 100 -S 64 -B 7002, ready: {port: 7002}}
  - {name: server-3, host: h2, run: with-dscp 26 fi_pingpong -p verbs -e msg -I 4 -S 1048576 -B 7003, ready: {port: 7003}}
  - {name: server-4, host: h4, run: with-dscp 26 fi_pingpong -p verbs -e msg -I 4 -S 1048576 -B 7004, ready: {port: 7004}}
  - name: near-small
    host: h1
    run: with-dscp 26 fi_pingpong -p verbs -e msg -c -I 100 -S 64 -P 7001 h2
    figures: &one-way [{name: one_way_us, pattern: '^\d.* (\S+) +\S+$'}]
  - name: far-small
    host: h1
    after: [near-small]
    run: with-dscp 26 fi_pingpong -p verbs -e msg -c -I 100 -S 64 -P 7002 h4
    figures: *one-way
  - name: near-large
    host: h1
    after: [far-small]
    run: with-dscp 26 fi_pingpong -p verbs -e msg -I 4 -S 1048576 -P 7003 h2
    figures: *one-way
  - name: far-large
    host: h1
    after: [near-large]
    run: with-dscp 26 fi_pingpong -p verbs -e msg -I 4 -S 1048576 -P 7004 h4
    figures: *one-way
expect:
  # 64 bytes make one frame of 146.
  - {value: commands.near-small.one_way_us, near: 2.02, within: 1%}
  - {value: commands.far-small.one_way_us, near: 4.08, within: 1%}
  # 1 MiB makes 256 frames of 4,178.
  - {value: commands.near-large.one_way_us, near: 87.9, within: 1%}
  - {value: commands.far-large.one_way_us, near: 347.3, within: 1%}
  - {value: "ports.h2:leaf1.tx_roce_bytes", min: 4194304}
  - {value: "ports.h4:leaf2.tx_roce_bytes", min: 4194304}
  - {value: alarms, is: []}
