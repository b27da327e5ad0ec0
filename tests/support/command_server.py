"""Runs in a guest in the agent's place, and runs shell commands and Python there."""

import io
import json
import os
import subprocess
import sys
import traceback


def _evaluate(code, names):
    names.pop("answer", None)
    try:
        exec(code, names)
    except Exception:
        return 1, traceback.format_exc()
    return 0, names.get("answer")


def main(mailbox, _programs):
    os.environ |= {"PYTHONPATH": "/opt/kit/checkout", "PROGRAMS": "/opt/kit/programs"}
    for name in [name for name in sys.modules if name.startswith("testbed")]:
        del sys.modules[name]
    sys.path[0] = "/opt/kit/checkout"
    names = {}
    while True:
        request = json.load(io.BytesIO(mailbox.receive()))
        if "python" in request:
            mailbox.send(json.dumps(_evaluate(request["python"], names)).encode())
            continue
        done = subprocess.run(
            ["bash", "-c", request["command"]],
            input=request["input"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd="/tmp",
        )
        mailbox.send(json.dumps([done.returncode, done.stdout]).encode())
