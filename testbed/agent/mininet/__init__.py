"""Mininet's prompt, for `testbed cli`.

The prompt runs beside the fabric, where Mininet is installed, as an ordinary command with the user's terminal. What
only the user's side can do, such as adding a fault or reading a script, it asks for through a second command, the
relay, whose input and output carry `messages`.
"""
