topology: {leaves: 2, spines: 1, hosts_per_leaf: 3}
setup:
  files: [../doorbell.c]
  build: gcc -O2 -Wall doorbell.c -o doorbell -lrdmacm -libverbs
