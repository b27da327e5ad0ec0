"""Fabrics that stay up: the Python `Fabric`, and the background process behind `testbed up`."""
