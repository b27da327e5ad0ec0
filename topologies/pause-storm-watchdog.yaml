# pause-storm with the watchdog. leaf2 gives up on h4 and drops what is sent to it.
description: The watchdog frees the innocent hosts
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
switch: {pfc: {xoff: 100KB}, watchdog: {detect: 200us, restore: 200us}}
faults:
  - {host: h4, pause_forever: true, start: 50us}
flows:
  - {name: a, from: h1, to: h4, bytes: 4MB}
  - {name: innocent, from: h2, to: h5, bytes: 4MB}
limit: 5ms
expect:
  - {value: flows.innocent.status, is: ok}
  - {value: flows.a.status, is: stalled}
  - {value: queues.leaf2:h4.3.storms, is: 1}
