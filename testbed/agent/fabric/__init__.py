"""Builds the fabric: namespaces, veths and rxe devices."""
