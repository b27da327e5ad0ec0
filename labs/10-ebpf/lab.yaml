title: Write your own marker or dropper in eBPF, with BCC
tasks:
  - scenario: marker.yaml
    files: [marker.c]
    goals:
      - goal: h4 gets 10 marks, for the elephant's 60 packets
        value: hosts.h4.np_ecn_marked_roce_packets
        is: 10
        hint: Mark from the 51st packet on. Count each queue pair by itself, and know it by its destination and its number.
      - goal: The elephant is told to slow down
        value: flows.elephant.cnps
        min: 1
      - goal: The mouse is not
        value: flows.mouse.cnps
        is: 0
        hint: It has the elephant's addresses. What tells the two apart?
      - goal: h5 gets 12 marks, for four queue pairs of 53 packets
        value: hosts.h5.np_ecn_marked_roce_packets
        is: 12
        hint: Each should get marks on its last 3 packets. Queue pairs on different hosts can have the same number.
      - goal: h6 gets none, as its sender does not support ECN
        value: hosts.h6.np_ecn_marked_roce_packets
        is: 0
        hint: What do the two ECN bits of h3's packets say?
      - goal: Every packet arrives whole
        value: "flows.*.status"
        is: ok
        hint: A host discards a packet whose IP header does not match its checksum. Do you update it when you mark?
questions:
  - {name: predictions, ask: What did you predict?}
  - name: dropped
    ask: How many packets did tail.c drop?
    answer: 4
    hint: They are the fault's hits.
  - name: timeouts
    ask: How many timeouts did the flow have when only PSN 63 was dropped?
    answer: 1
    hint: It is the `timeouts` column.
  - name: explain
    ask: Why did four losses cost less time than one? Why may a switch change the ECN bits without a new ICRC?
