"""What the user describes, as pure data. Nothing here starts a guest or touches a network.

A scenario goes one way. `loading` reads it, `document` checks its keys and values, and `resolved` works out what they
mean together. `testbed.experiment.compiler` then turns the result into tables for the data path.
"""
