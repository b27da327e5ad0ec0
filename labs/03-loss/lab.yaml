title: Loss, go-back-N and selective repeat
tasks:
  - scenario: timeout.yaml
    may_change: [nic.timeout]
    goals:
      - goal: The calls get 2 Gb/s or more, in spite of their three losses
        value: flows.calls.goodput_gbps
        min: 2
        hint: No packet follows a lost call, so the receiver sends no NAK. What is the sender waiting for?
      - goal: The backup, which loses nothing, resends nothing
        value: flows.backup.retransmitted_packets
        is: 0
        hint: How long does its ACK take when all is well?
questions:
  - {name: predictions, ask: What did you predict?}
  - name: resent
    ask: How many packets did go-back-N resend for the loss of PSN 100?
    answer: {near: 30, within: 4}
    hint: It is the `resent` column of the first run.
  - name: resent_selective
    ask: And selective repeat?
    answer: 1
    hint: It is the `resent` column of the run with nic.recovery=selective.
  - name: tail_time
    ask: How long did the flow take when it lost its last packet?
    unit: us
    answer: {near: 1230, within: 12%}
    hint: It is the `time` column of that run.
  - name: random_goodput
    ask: What goodput was left with one packet in a hundred lost?
    unit: Gb/s
    answer: {near: 70, within: 9}
    hint: It is the `Gb/s` column of random.yaml's run.
  - name: explain
    ask: Why did the last packet cost so much more than the hundredth? What would 1 % of loss leave of a 400G link?
