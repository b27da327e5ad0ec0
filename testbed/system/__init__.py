"""Plumbing that knows nothing of RDMA: files, processes, namespaces and the cache."""
