# Any program can be a command. This one leaves its traffic class at 0, as many do, so PFC does not cover it.
description: Two unmodified programs as commands, a server and its client
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
commands:
  - {name: server, host: h4, run: ibv_rc_pingpong -g $TESTBED_GID_INDEX -n 100, ready: {port: 18515}}
  - {name: client, host: h1, run: ibv_rc_pingpong -g $TESTBED_GID_INDEX -n 100 h4, rdma: true}
expect:
  - {value: commands.client.stdout, has: 100 iters}
  - {value: findings, has: lossy-class}
