"""Runs the code of a Mininet topology where it is safe to, and brings back its nodes and links."""
