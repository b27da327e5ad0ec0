"""`warm-python`: a Python that has already imported the modules of `setup.imports`.

Under emulation, importing a large library takes a minute for each process. So `server.py` imports it once, before the
guest's snapshot, and forks for each program. `client.py` is the command, which stands in for that program. Both are
scripts that import nothing of the kit, since the server runs under whichever Python the hosts have.
"""

from pathlib import Path

_FOLDER = Path(__file__).parent


def install(root: Path) -> None:
    """`root` is the workspace's. The client finds the server's socket there, by its own path."""
    command = root / "bin" / "warm-python"
    command.write_text("#!/usr/bin/python3 -IS\n" + (_FOLDER / "client.py").read_text())
    command.chmod(0o755)


def server_command(root: Path, modules: list[str]) -> list[str]:
    """It ends when the modules are imported, and leaves the server behind."""
    return ["env", "PYTHONHASHSEED=0", "python3", str(_FOLDER / "server.py"), str(root / "warm-python"), *modules]
