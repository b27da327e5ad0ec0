title: Classes, ETS, DCBX and the one wrong hop
tasks:
  - scenario: inherited.yaml
    may_change: [switch.classes, "overrides.*.dscp_map.26", "overrides.*.pfc.priorities", "overrides.*.dcbx"]
    goals:
      - goal: RoCE is lossless on every hop
        value: findings
        lacks: lossy-class
        hint: Follow DSCP 26 from h1 and from h2 to h4, and write down its priority on each device.
      - goal: Every pause is obeyed in time
        value: "ports.*.headroom_drops"
        is: 0
        hint: A pause stops one priority. Do both ends of the cable keep RoCE in that one, and honour PFC on it?
      - goal: a resends nothing
        value: flows.a.retransmitted_packets
        is: 0
      - goal: b resends nothing
        value: flows.b.retransmitted_packets
        is: 0
      - goal: a gets half of RoCE's 70 %, which is 29 to 39 Gb/s
        value: flows.a.goodput_gbps
        min: 29
        max: 39
        hint: If RoCE packets are dropped, repair that first. What share is RoCE promised where it meets TCP?
      - goal: So does b
        value: flows.b.goodput_gbps
        min: 29
        max: 39
questions:
  - {name: predictions, ask: What did you predict?}
  - name: roce_at_80
    ask: What goodput did RoCE get with a weight of 80?
    unit: Gb/s
    answer: {near: 75, within: 5}
    hint: It is in the `Gb/s` column.
  - name: tcp_finishes
    ask: With a weight of 20 in place of 50, TCP finished
    choices: [much sooner, about as before, much later]
    answer: about as before
    hint: Compare its time in the two runs.
  - name: wrong_hop
    ask: In inherited.yaml as you got it, which switch puts RoCE in another priority than the others do?
    answer: spine1
    hint: In `testbed show queues`, follow h1's packets from queue to queue.
  - name: wrong_host
    ask: Which host ignored pause frames there?
    answer: h2
    hint: See which host received pauses but was never paused. Two hosts have the same mistake, but DCBX corrects one of them.
  - name: explain
    ask: Why did the drops appear on another switch than the wrong one? What can DCBX correct, and what can it not?
