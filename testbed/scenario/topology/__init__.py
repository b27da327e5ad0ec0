"""Nodes and links, and the routes through them."""
