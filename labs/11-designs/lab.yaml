title: "Lossless or loss-tolerant: four designs on one workload"
tasks:
  - scenario: design.yaml
    may_change: [switch.pfc, switch.ecn, nic.recovery, nic.paths, nic.congestion_control, nic.window, nic.timeout]
    goals:
      - goal: No pause frame is sent
        value: "ports.*.pause_tx"
        is: 0
        hint: If a full queue may not pause, what must the NICs be good at?
      - goal: The swap gets 450 Gb/s or more in all
        value: workloads.swap.goodput_gbps
        min: 450
        hint: Does it use all four spines? Can each sender keep its path full for a round trip?
      - goal: The report gets 70 Gb/s or more
        value: workloads.report.goodput_gbps
        min: 70
        hint: Look for timeouts, and for times when h1's link stands idle.
      - goal: At most 11 % of the packets are resent
        value: "flows.*.retransmitted_packets"
        per: "flows.*.sent_packets"
        max: 0.11
        hint: How much do seven senders have in flight before the first of them hears anything?
questions:
  - {name: predictions, ask: What did you predict?}
  - name: faster_swap
    ask: Which pair of designs finished the swap sooner?
    choices: [lossless, loss-tolerant]
    answer: loss-tolerant
    hint: Compare time_us of the swap.
  - name: because_of
    ask: Which of the picture's four choices made that difference?
    choices: [a full queue, paths, after a loss, senders slow by]
    answer: paths
    hint: Read the findings of the slower runs.
  - name: report_floor
    ask: No design can finish the report sooner than its bytes take on h1's link. How long is that?
    unit: us
    answer: {near: 170, within: 5}
    hint: Seven senders have 300 KB each.
    mistakes:
      - {answer: {near: 21.2, within: 0.6}, hint: "The link's rate is in bits, and the sizes are in bytes."}
  - name: dead_link
    ask: With the dead link, how long did the swap take under the lossless design?
    unit: us
    answer: {min: 1000, max: 2700}
    hint: It is time_us in the swap's line.
  - name: explain
    ask: Which design would you buy for this job, and what do these runs leave out that could change your mind?
