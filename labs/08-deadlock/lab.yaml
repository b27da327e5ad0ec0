title: Deadlock, storms and the watchdog
tasks:
  - scenario: bounce.yaml
    may_change: ["flows.*.path"]
    no_warnings: true
    goals:
      - goal: Nothing deadlocks
        value: findings
        lacks: deadlock
        hint: Draw an arrow from each link to the next one that some flow takes. Which flow makes each arrow of the ring?
      - goal: All is done in 115 us, so no link carries more than two flows
        value: duration_us
        max: 115
        hint: Count the flows on each link, in each direction.
  - scenario: storm.yaml
    may_change: [switch.watchdog]
    goals:
      - goal: Only the flow to the hung NIC is given up
        value: flows.doomed.status
        lacks: ok
      - goal: The innocent flow gets 14 Gb/s or more
        value: flows.innocent.goodput_gbps
        min: 14
        hint: It cannot move until the queue to h4 is emptied.
      - goal: The patient flow loses nothing, so each packet that it sends delivers 4,000 bytes or more
        value: flows.patient.delivered_bytes
        per: flows.patient.sent_packets
        min: 4000
        hint: A watchdog cannot tell a hung NIC from a busy one, except by waiting.
questions:
  - {name: predictions, ask: What did you predict?}
  - name: ring_length
    ask: How many ports are in the deadlock's ring?
    answer: 4
    hint: Count the ports in the cycle that the `deadlock` finding names.
    mistakes:
      - {answer: 5, hint: The finding names its first port twice.}
  - name: deadlock_drops
    ask: How many packets did full buffers drop in the deadlocked run?
    answer: 0
    hint: See `testbed show queues`.
  - name: with_watchdog
    ask: With the watchdog on, how many of the six flows finished within the millisecond?
    answer: 0
    hint: See the `status` column.
  - name: storm_reaches
    ask: The storm starts at h4. Which host is stopped to the end although it sends nothing to h4?
    answer: h2
    hint: See the time paused in `testbed show pfc`.
  - name: explain
    ask: Why can a healthy leaf-spine not deadlock? Why is the watchdog a cure for the storm, but not for the deadlock?
