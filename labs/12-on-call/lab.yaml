title: "On call: find a hidden fault from counters alone"
questions:
  - {name: predictions, ask: "Before you opened counters/, which counter did you expect each kind of fault to move?"}
  - name: fault
    ask: What was wrong?
    choices: [silent-loss, bad-optic, slow-link, small-headroom, slow-receiver, pause-storm]
  - name: place
    ask: Where? The handout says how to write the place of each kind.
  - name: explain
    ask: Which counters prove it, and which rule out the next most likely fault? What would you do at 3 a.m.?
incident:
  scenario: fabric.yaml
  cases:
    - set: {faults: [{port: $place, loss: 4%, only: roce}]}
      answers: {fault: silent-loss, place: $place}
      places: ["leaf1:spine1", "leaf1:spine2", "leaf2:spine1", "leaf2:spine2",
               "leaf3:spine1", "leaf3:spine2", "leaf4:spine1", "leaf4:spine2",
               "spine1:leaf1", "spine2:leaf1", "spine1:leaf2", "spine2:leaf2",
               "spine1:leaf3", "spine2:leaf3", "spine1:leaf4", "spine2:leaf4"]
    - set: {faults: [{port: $place, ber: 1.4e-3}]}
      answers: {fault: bad-optic, place: $place}
      places: ["spine1:leaf1", "spine2:leaf1", "spine1:leaf2", "spine2:leaf2",
               "spine1:leaf3", "spine2:leaf3", "spine1:leaf4", "spine2:leaf4"]
    - set: {topology.unequal: [{between: [$place, spine1], rate: 10G}]}
      answers: {fault: slow-link, place: ["$place:spine1", "spine1:$place"]}
      places: [leaf1, leaf2, leaf3, leaf4]
    - set: {topology.unequal: [{between: [$place, spine2], rate: 10G}]}
      answers: {fault: slow-link, place: ["$place:spine2", "spine2:$place"]}
      places: [leaf1, leaf2, leaf3, leaf4]
    - set: {overrides: {$place: {pfc: {headroom: 5KB}}}}
      answers: {fault: small-headroom, place: $place}
      places: ["leaf1:spine1", "leaf1:spine2", "leaf2:spine1", "leaf2:spine2",
               "leaf3:spine1", "leaf3:spine2", "leaf4:spine1", "leaf4:spine2"]
    - set: {faults: [{host: $place, receive_rate: 25G}]}
      answers: {fault: slow-receiver, place: $place}
      places: [h1, h3, h5, h7]
    - set: {faults: [{host: $place, pause_forever: true, start: 30us}]}
      answers: {fault: pause-storm, place: $place}
      places: [h1, h3, h5, h7]
