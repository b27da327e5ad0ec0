"""Turns a resolved scenario into the data path's tables and the agent's jobs."""
