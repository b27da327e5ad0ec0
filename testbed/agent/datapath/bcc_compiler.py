"""BCC compiles the C that is not known until a run: users' faults, and the tracer."""

import os
import re
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

from testbed.errors import InputError, MachineError

T = TypeVar("T")


def compile_c(name: str, text: str, defines: dict[str, int]) -> Any:
    """Return a bcc.BPF. Errors name `name` and the line in `text`."""
    try:
        from bcc import BPF  # a quarter of a gigabyte of LLVM, so only when needed
    except ImportError:
        raise MachineError("BCC is not installed. Next: sudo apt-get install python3-bpfcc") from None
    flags = ["-w", "-fno-color-diagnostics", *(f"-D{key}={value}" for key, value in defines.items())]
    return explained(lambda: BPF(text=text, cflags=flags), name, "does not compile")


def explained(step: Callable[[], T], name: str, failure: str) -> T:
    """BCC prints its reasons and raises a bare Exception. Put the two together."""
    with tempfile.TemporaryFile() as printed:
        original = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            return step()
        except Exception as error:
            printed.seek(0)
            reasons = printed.read().decode(errors="replace").strip() or str(error)
            reasons = re.sub(r"/virtual/main\.c", lambda _: name, reasons)
            lines = reasons.splitlines()
            shown = lines[:20] if " error: " in reasons else lines[-20:]
            raise InputError("\n".join([f"{name} {failure}:", *shown])) from None
        finally:
            os.dup2(original, 2)
            os.close(original)
