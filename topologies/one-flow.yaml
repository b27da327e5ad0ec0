# h1 - leaf1 - spine1 - leaf2 - h4
#
# A packet has 82 bytes of headers, ICRC, FCS, preamble and gap beside its 4096 of payload, so 16 MB take 1306 us on
# a 100G wire. The last packet and its ACK add a round trip of 9 us.
description: One WRITE across four idle links runs at line rate
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3, rate: 100G, delay: 1us, mtu: 4096}
flows:
  - {name: a, from: h1, to: h4, bytes: 16MB}
expect:
  - {value: flows.a.fct_us, near: 1315, within: 1%}
  - {value: flows.a.retransmitted_packets, is: 0}
  - {value: alarms, is: []}
