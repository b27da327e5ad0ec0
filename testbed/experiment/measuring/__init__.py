"""Turns what the data path counted and sampled into result.json and the series."""
