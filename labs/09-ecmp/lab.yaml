title: ECMP collisions in an all-reduce; adaptive routing and SRv6
tasks:
  - scenario: ring.yaml
    may_change: [workloads.job.hosts]
    goals:
      - goal: All eight hosts take part
        value: workloads.job.flows
        is: 8
      - goal: The bus bandwidth is 85 Gb/s or more
        value: workloads.job.bus_gbps
        min: 85
        hint: The ring is as fast as its slowest flow.
      - goal: That is no luck of the hash, as a byte crosses at most 2.6 links on average
        value: "ports.*.tx_roce_bytes"
        per: workloads.job.bytes
        max: 2.6
        hint: Which flows cannot collide, whatever the hash?
  - scenario: shuffle.yaml
    may_change: ["flows.*.path"]
    goals:
      - goal: All four transfers are done in 165 us
        value: duration_us
        max: 165
        hint: For each spine, divide the bytes that you gave it by its rate. Must every spine be used?
questions:
  - {name: predictions, ask: What did you predict?}
  - name: no_collision
    ask: Four flows are hashed onto four spines. What is the chance that no two share one?
    unit: "%"
    answer: {near: 9.4, within: 0.5}
    hint: The first may take any spine, the second any of three, and so on.
    mistakes:
      - {answer: {near: 90.6, within: 0.5}, hint: That is the chance that some flows do share a spine.}
  - name: ecmp_bus
    ask: What bus bandwidth did the first run get?
    unit: Gb/s
    answer: {min: 22, max: 52}
    hint: It is bus_gbps in the workload's line.
  - name: adaptive_bus
    ask: And the run with adaptive routing?
    unit: Gb/s
    answer: {near: 94, within: 6}
    hint: It is bus_gbps in the workload's line.
  - name: usids
    ask: How many uSIDs follow fcbb:bb00 in the outer address of h1's packets?
    answer: 4
    hint: Each is one group of the IPv6 address. The zeros at the end do not count.
  - name: explain
    ask: Why does one collision slow all eight hosts? Why would adaptive routing find shuffle.yaml hard?
