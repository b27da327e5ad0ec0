"""Sizes, rates, times and names: how they are written, checked and shown."""
