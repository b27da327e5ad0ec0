"""Descriptions of the scenario format for people and editors, made from the classes that check it."""
