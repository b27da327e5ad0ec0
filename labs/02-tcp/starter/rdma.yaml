# 4 MiB from h1 to h4 by RDMA WRITE, in messages of 64 KiB.
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
commands:
  - name: receiver
    host: h4
    env: {PROGRAM: ib_write_bw -F --tclass 104 --size 65536 --iters 64}
    ready: {port: 18515}
    # Runs $PROGRAM. Then prints how many packets this host's kernel handled, and the program's reads and writes.
    run: &measured |
      $PROGRAM >/dev/null || exit
      cd /sys/class/net/eth0/statistics
      echo "packets through the kernel: $(($(cat rx_packets) + $(cat tx_packets)))"
      head -4 /proc/$$/io
  - name: sender
    host: h1
    env: {PROGRAM: ib_write_bw -F --tclass 104 --size 65536 --iters 64 h4}
    run: *measured
