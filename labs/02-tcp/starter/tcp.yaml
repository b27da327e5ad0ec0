# 4 MiB from h1 to h4 over TCP, in writes of 64 KiB.
topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
commands:
  - name: receiver
    host: h4
    env: {PROGRAM: iperf3 --server --one-off}
    ready: {port: 5201}
    # Runs $PROGRAM. Then prints how many packets this host's kernel handled, and the program's reads and writes.
    run: &measured |
      $PROGRAM >/dev/null || exit
      cd /sys/class/net/eth0/statistics
      echo "packets through the kernel: $(($(cat rx_packets) + $(cat tx_packets)))"
      head -4 /proc/$$/io
  - name: sender
    host: h1
    env: {PROGRAM: iperf3 --client h4 --length 64K --bytes 4M}
    run: *measured
