"""Loads the eBPF programs of bpf/, and reads and writes their tables."""
