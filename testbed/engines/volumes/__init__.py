"""Volumes: the user's folders and containers, each packed into one read-only file system that the hosts mount."""
