"""Starts and watches programs on the hosts: those that move flows, and users' commands."""
