lab: 02-tcp
predictions: Any honest attempt.
tcp_read: 4.3
rdma_read: 0.04
kernel_packets: of the same order
doubled: 2
explain: |
  Measured: the payload passes through no system call, and the receiving program does nothing for it. Not measured:
  less CPU time, fewer copies and lower latency. Here rxe makes packets, checksums them and copies each byte on the
  CPU, much as TCP does.
