"""Runs in a guest in the agent's place, and runs shell commands there."""

import io
import json
import os
import subprocess


def serve_guest(mailbox, _programs):
    os.environ |= {"PYTHONPATH": "/opt/kit/checkout", "PROGRAMS": "/opt/kit/programs"}
    while True:
        request = json.load(io.BytesIO(mailbox.receive()))
        done = subprocess.run(
            ["bash", "-c", request["command"]],
            input=request["input"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd="/tmp",
        )
        mailbox.send(json.dumps([done.returncode, done.stdout]).encode())
