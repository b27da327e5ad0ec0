"""Which machines to set up. Ansible reads the inventory; this module checks that it reads what was meant."""

import codecs
import json
import re
import subprocess
from pathlib import Path

from testbed.errors import InputError

MOST_MACHINES = 1000
_NAME = re.compile(r"\w[\w.:@%-]*", re.ASCII)


def source(given: str | None, scratch: Path) -> str:
    """What to give Ansible for a file, for names with commas between them, or for this machine."""
    if given is None:
        (scratch / "inventory").write_text("localhost ansible_connection=local\n")
        return str(scratch / "inventory")
    path = Path(given).absolute()
    if "," in given and not path.exists():
        return given
    try:
        content = b"" if given and path.is_dir() else path.read_bytes()
    except OSError as error:
        raise InputError(f"--inventory {given}: {error.strerror}. To name one machine, put a comma after it") from None
    if path.is_dir() or not (content.startswith(codecs.BOM_UTF8) or "," in str(path)):
        return str(path)
    # Ansible takes a byte order mark for a part of the first name, and trips over a comma in the path.
    copy = scratch / "inventory" / f"copy{path.suffix.replace(',', '')}"
    copy.parent.mkdir()
    for beside in ("group_vars", "host_vars"):
        copy.with_name(beside).symlink_to(path.with_name(beside))
    copy.write_bytes(content.removeprefix(codecs.BOM_UTF8))
    return str(copy)


def names(given: str | None, selection: list[str], environment: dict[str, str]) -> list[str]:
    """`selection` is Ansible's options that choose the machines."""
    listed = subprocess.run(
        ["ansible-inventory", "--list", *selection],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    place = f"--inventory {given}" if given else "the inventory of this machine"
    if listed.returncode:
        raise InputError(f"{place}: {_complaint(listed.stderr, given or '')}")
    groups = json.loads(listed.stdout)
    found = list(dict.fromkeys(name for group in groups.values() for name in group.get("hosts", [])))
    if not 0 < len(found) <= MOST_MACHINES:
        raise InputError(f"{place}: it gives {len(found)} machines, and must give 1 to {MOST_MACHINES}")
    if odd := [name for name in found if not _NAME.fullmatch(name)]:
        raise InputError(f"{place}: {odd[0]!r} is not a machine's name or address")
    return found


def _complaint(printed: str, given: str) -> str:
    """Ansible tries each format in turn, and complains about each. Pick the complaint about the intended one."""
    meant = "yaml" if given.endswith((".yml", ".yaml", ".json")) else "ini"
    found = re.search(rf"with '?{meant}'? plugin: (.*)", printed) or re.search(r"ERROR\]?[:!] (.*)", printed)
    return found[1].removeprefix("Failed to parse inventory: ") if found else printed.strip()
