"""The run folder. It is claimed before anything boots, and holds what was asked even if the run fails."""

import itertools
import json
import shutil
import time
from pathlib import Path
from typing import Any

from testbed.errors import InputError, MachineError
from testbed.system.files import is_disk_full, write_whole

_REPLACED = "replaced"
_OURS = (
    *("result.json", "scenario.yaml", "console.log", "capture.pcapng", "report.html", "fct.txt", "timeline.json"),
    *("series", "output", "programs", "plugins", "files", "traces", "csv", "hung-cpu.log", "run.json"),
)


def claim(wanted: Path | None, name: str, overwrite: bool) -> Path:
    """Creating run.json is the claim, so two runs can never share a folder."""
    try:
        if wanted is not None:
            if overwrite and (wanted / "run.json").exists():
                _clear(wanted)
            elif not _try_claim(wanted):
                is_run = (wanted / "run.json").exists()
                advice = "or replace the run in it with --force" if is_run else "one that is new or empty"
                raise InputError(f"{wanted} is not empty. Choose another folder, {advice}")
            return wanted
        stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        candidates = (Path("runs", stem if n == 1 else f"{stem}-{n}") for n in itertools.count(1))
        return next(filter(_try_claim, candidates))
    except OSError as error:
        if is_disk_full(error):
            raise disk_full(wanted or Path("runs")) from error
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot make the run folder {wanted or 'runs'}: {cause}. Choose another with -o") from None


def refuse_to_damage(path: Path) -> None:
    """Raises InputError if writing there would change what a run recorded. A report or an export may be replaced."""
    real = path.resolve()
    for part in (real, *real.parents):
        if part.name in _OURS and part.name not in ("report.html", "csv") and (part.parent / "run.json").is_file():
            raise InputError(f"{path} would write over the run in {part.parent}. Choose another place with -o")


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_whole(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def drop_replaced(folder: Path) -> None:
    """Once the run that replaces it is whole."""
    _remove(folder / _REPLACED)


def abandon(folder: Path) -> None:
    """On a full disk, remove what may end in the middle of a line. That also makes room for run.json to say why."""
    for name in set(_OURS) - {"run.json", "console.log"}:
        _remove(folder / name)


def disk_full(folder: Path) -> MachineError:
    kept = f". The earlier run is kept in {folder / _REPLACED}" * (folder / _REPLACED).is_dir()
    return MachineError(f"the disk that holds {folder} is full. Make room, or choose another folder with -o{kept}")


def _try_claim(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        return False
    try:
        (folder / "run.json").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _clear(folder: Path) -> None:
    """A finished run is only set aside, so that it outlasts a replacement that fails."""
    if strangers := sorted(path.name for path in folder.iterdir() if not _is_ours(path)):
        raise InputError(f"{folder} holds {strangers[0]}, which no run made. Move it away, or choose another folder")
    if is_finished := (folder / "result.json").exists():
        drop_replaced(folder)
        (folder / _REPLACED).mkdir()
    for path in sorted(folder.iterdir(), key=lambda path: path.name != "result.json"):
        if path.name == _REPLACED:
            continue
        if is_finished:
            path.rename(folder / _REPLACED / path.name)
        else:
            _remove(path)
        if path.name == "run.json":  # the claim
            path.touch()


def _is_ours(path: Path) -> bool:
    if path.name == _REPLACED:
        return path.is_dir() and all(map(_is_ours, path.iterdir()))
    return path.name in _OURS or any(path.match(f".{name}.*.partial") for name in _OURS)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
