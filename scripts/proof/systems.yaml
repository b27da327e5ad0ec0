description: What systems.sh runs on each system, beside the demo. app.tar is a Debian 12 with ibverbs-utils.
topology: {leaves: 2}
setup:
  containers: {debian12: app.tar}
faults:
  - {port: "leaf2:h4", loss: 2%}
commands:
  - {name: libraries, host: h1, container: debian12, run: dpkg-query --show libc6 libibverbs1}
  - {name: server, host: h4, run: ibv_rc_pingpong -g $TESTBED_GID_INDEX -n 50, ready: {port: 18515}}
  - {name: client, host: h1, container: debian12, run: ibv_rc_pingpong -g $TESTBED_GID_INDEX -n 50 h4, rdma: true}
expect:
  - {value: commands.libraries.stdout, has: "\t44."}
  - {value: commands.client.stdout, has: 50 iters}
  - {value: "ports.leaf2:h4.injected_drops", min: 1}
