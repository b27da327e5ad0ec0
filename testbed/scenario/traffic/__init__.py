"""What runs on the fabric: flows, workloads and commands."""
