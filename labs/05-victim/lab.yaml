title: Unfairness and the victim flow
tasks:
  - scenario: shares.yaml
    may_change: ["flows.*.dscp", switch.pfc.priorities, switch.classes]
    goals:
      - goal: The victim gets 70 Gb/s or more
        value: flows.victim.goodput_gbps
        min: 70
        hint: A pause frame names neither a flow nor a host. What does it name?
      - goal: c takes as long as a, within 10 %
        value: flows.c.fct_us
        per: flows.a.fct_us
        near: 1
        within: 10%
        hint: PFC shares a queue by the ports that feed it. What else can divide a link, and in what ratio must it do so?
      - goal: So does b
        value: flows.b.fct_us
        per: flows.a.fct_us
        near: 1
        within: 10%
      - goal: No flow is in a class that may drop
        value: findings
        lacks: lossy-class
        hint: Which priority does each DSCP give, and does it have PFC?
      - goal: PFC still holds the senders back
        value: "ports.*.pause_tx"
        min: 1
        hint: Without PFC these flows are saved only by a buffer that happens to be large enough.
questions:
  - {name: predictions, ask: What did you predict?}
  - name: share_of_c
    ask: What goodput did c get in the first run?
    unit: Gb/s
    answer: {near: 48, within: 4}
    hint: It is in the `Gb/s` column.
  - name: victim
    ask: And the victim?
    unit: Gb/s
    answer: {near: 17, within: 6}
    hint: It is in the `Gb/s` column.
  - name: root
    ask: At which port do the pauses have their root? Write it like leaf1:h1.
    answer: "leaf2:h4"
    hint: It is the one port on the way that has a queue and is never paused.
  - name: cost_of_dcqcn
    ask: With DCQCN, the last of a, b and c finished
    choices: [sooner, as before, later]
    answer: later
    hint: Compare the two runs.
  - name: explain
    ask: Why does c get more than a? Why does your remedy not scale to a thousand tenants?
