title: Verbs, GIDs and the packet on the wire
tasks:
  - scenario: two-racks.yaml
    may_change: [nic.roce, topology.mtu]
    goals:
      - goal: Every packet has a route
        value: "ports.*.no_route_drops"
        is: 0
        hint: What does a router read in a packet, and do these frames have it?
      - goal: Every packet fits every link
        value: "ports.*.mtu_drops"
        is: 0
        hint: The RoCE MTU counts the payload alone. A link's MTU counts the whole IP packet.
      - goal: The packets are as large as they can be
        value: flows.far.delivered_bytes
        per: flows.far.sent_packets
        min: 900
        hint: Which is the largest RoCE MTU that still fits the narrow link once the headers are added?
questions:
  - {name: predictions, ask: What did you predict?}
  - name: first_frame
    ask: How long is the first frame of the WRITE under RoCE v2, as tshark gives it?
    unit: bytes
    answer: 4170
    hint: Add up the picture, and then look at the capture.
  - name: read_acks
    ask: How many Acknowledge frames does the READ cause?
    answer: 0
    hint: The three flows have a queue pair each. Follow the third.
  - name: udp_port
    ask: Which UDP port says that a packet is RoCE?
    answer: 4791
    hint: Of the two ports, it is the one that is the same for every queue pair.
  - name: gid_index
    ask: Which index in h2's GID table holds its IPv4 address?
    answer: 1
    hint: Look for 10.0.0.2 in what ibv_devinfo printed.
  - name: v1_extra
    ask: How much longer is each frame under RoCE v1?
    unit: bytes
    answer: 12
    hint: Compare the same frame in the two captures.
  - name: explain
    ask: Why does a WRITE carry an address and a key, and a SEND neither? Why can RoCE v1 not leave its rack here?
