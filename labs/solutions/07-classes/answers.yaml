lab: 07-classes
predictions: Any honest attempt.
roce_at_80: 75
tcp_finishes: about as before
wrong_hop: spine1
wrong_host: h2
explain: |
  leaf2 pauses priority 3, but spine1 keeps RoCE in 4 and sends on, so leaf2's headroom overflows. DCBX corrects a
  willing host from its own switch. Between two switches that are not willing it only reports the difference.
