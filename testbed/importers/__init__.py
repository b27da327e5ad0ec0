"""Makes scenarios from other tools' files.

Each format has a module whose `read` returns a `Draft`. `conversion.convert` turns any draft into the text of a
scenario.
"""
