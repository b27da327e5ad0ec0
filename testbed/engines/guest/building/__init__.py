"""Builds the guest image from Debian's packages, with no privilege and none of the host's tools."""
