title: Incast, PFC and headroom
tasks:
  - scenario: cables.yaml
    may_change: [switch.pfc.headroom, "overrides.*.pfc.headroom"]
    goals:
      - goal: No packet is dropped
        value: "ports.*.buffer_drops"
        is: 0
        hint: Which end of a cable must buffer the data that is still on it? How long does the pause take to arrive?
      - goal: All the headroom, with the NICs' 61 KB, is at most 400 KB
        value: "queues.*.3.headroom_bytes"
        max: 400000
        hint: "`testbed show buffers` on this run says how much of its headroom each port used."
questions:
  - {name: predictions, ask: What did you predict?}
  - name: lossless_time
    ask: With PFC, when did the last flow of incast.yaml finish?
    unit: us
    answer: {near: 251, within: 8%}
    hint: Take the largest value in the `time` column.
  - name: lossless_drops
    ask: With PFC, how many packets were dropped?
    answer: 0
    hint: "`testbed compare` has the sum."
  - name: pauses_from_leaf2_h4
    ask: The link to h4 is the full one. How many pause frames did the port leaf2:h4 send?
    answer: 0
    hint: See `Port Tx` in `testbed show pfc`. Whom would such a pause stop?
  - name: on_the_cable
    ask: How much does a 100G sender put on the wire during one round trip of a 1 km cable (5 us each way)?
    unit: KB
    answer: {near: 125, within: 3%}
    hint: Multiply the link's rate by the round trip, and convert to KB.
    mistakes:
      - {answer: {near: 1000, within: 3%}, hint: "The link's rate is in bits, and the question asks for KB."}
      - {answer: {near: 1000000, within: 3%}, hint: "The link's rate is in bits, and the question asks for KB."}
      - {answer: {near: 62.5, within: 3%}, hint: A round trip crosses the cable twice.}
  - name: explain
    ask: Where did the excess wait once PFC was on? What would your headroom do if h4 began to send as well?
