"""Paths in a change to a bundled scenario, as in `testbed run one-flow --set nic.congestion_control=./mine.c`.

A scenario's paths are relative to its file. But nobody keeps files beside a bundled scenario, so a change that names a
file in the working folder means that one.
"""

import os
import re
from pathlib import Path
from typing import Any

from testbed.scenario.plugins.choice import ROLES

_KEYS = (*ROLES, "file", "files", "folders", "model", "cdf", "groups", "program", "mininet")


def from_working_folder(key: str, value: Any) -> Any:
    """The value for a dotted key, with full paths for the files that it names."""
    if isinstance(value, dict):
        return {name: from_working_folder(f"{key}.{name}", inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [from_working_folder(key, inner) for inner in value]
    is_volume = re.fullmatch(r"setup\.(containers\..+|folders(\.\d+)?\.path)", key)
    name = "file" if is_volume else key.rstrip(".0123456789").rpartition(".")[2]
    if name not in _KEYS or not isinstance(value, str):
        return value
    # Without a `.` or a `/`, these two are the names of what the kit bundles, whatever the folder holds.
    is_bundled = name in (*ROLES, "model") and not {".", "/"} & set(value)
    return str(Path(value).absolute()) if os.path.lexists(value) and not is_bundled else value
