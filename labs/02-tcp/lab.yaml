title: "RDMA against TCP: copies, CPU, and what soft-RoCE cannot show"
tasks:
  - scenario: port.yaml
    may_change: [flows.copy.in_flight]
    goals:
      - goal: The copy gets 34 Gb/s or more
        value: flows.copy.goodput_gbps
        min: 34
        hint: How many bytes does the path hold in one round trip, at the rate of its slowest link?
      - goal: It queues at most 165 KB where the path narrows
        value: "ports.leaf1:spine1.peak_queue_bytes"
        max: 165000
        hint: What the path cannot hold has to wait somewhere.
questions:
  - {name: predictions, ask: What did you predict?}
  - name: tcp_read
    ask: How much did the TCP receiver read by system calls (rchar)?
    unit: MB
    answer: {min: 3.8, max: 4.5}
    hint: It is the receiver's rchar in runs/tcp/output. That is in bytes, and a MB is a million bytes.
  - name: rdma_read
    ask: And the RDMA receiver?
    unit: MB
    answer: {min: 0, max: 0.2}
    hint: It is the receiver's rchar in runs/rdma/output. That is in bytes, and a MB is a million bytes.
  - name: kernel_packets
    ask: Compared with TCP, the number of packets that the sender's kernel handled under soft-RoCE was
    choices: [under a fifth, of the same order, over five times]
    answer: of the same order
    hint: Compare the two senders' lines.
  - name: doubled
    ask: By what factor did the goodput grow with 8 messages in flight in place of 4?
    answer: {near: 2, within: 0.2}
    hint: Divide the Gb/s with 8 messages by the Gb/s with 4.
  - name: explain
    ask: Which of RDMA's advantages did you measure, and which would need a real NIC? Who copied the bytes here?
