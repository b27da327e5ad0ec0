"""A Dask cluster as a sweep's workers. They share no file system with the client."""

import functools
import importlib
import io
import logging
import shutil
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

from testbed.errors import InputError, MachineError
from testbed.studies.sweep.job import POLL_S, FailedRun, Job, kit_version
from testbed.system.processes import silence_deadline_s

_CONNECTING_S = 10
_ENTRY = """
def enter(wanted, function, *arguments):
    try:
        from testbed.studies.sweep import job
        from testbed.studies.sweep import remote
    except ImportError as error:
        return f"no testbed that can sweep ({error})", None
    version = job.kit_version()
    return version, getattr(remote, function)(*arguments) if version == wanted else None
"""


@contextmanager
def connect(address: str, engine: str, at_once: int | None) -> Iterator["ClusterWorkers"]:
    try:
        dask: Any = importlib.import_module("distributed")
    except ImportError:
        raise MachineError('--scheduler needs Dask. Next, in a clone of the kit: pip install ".[cluster]"') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks of what it also raises
    try:
        dask.comm.get_address_host_port(address)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}. Write it like tcp://HOST:8786") from None
    try:
        client = dask.Client(address, timeout=_CONNECTING_S, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise MachineError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        yield ClusterWorkers(client, address, engine, at_once)
    finally:
        with suppress(OSError):
            client.close()


class ClusterWorkers:
    def __init__(self, client: Any, address: str, engine: str, at_once: int | None) -> None:
        self._client, self._address, self._engine, self._at_once = client, address, engine, at_once
        self._examined: set[str] = set()
        self._failed_on: dict[Path, set[str]] = defaultdict(set)
        self._seen_at = time.monotonic()

    def capacity(self) -> int:
        """Workers may come and go. Each new one is checked for the same kit and a working engine."""
        with self._explaining_errors():
            threads: dict[str, int] = self._client.nthreads()
        for worker in sorted(set(threads) - self._examined):
            with suppress(OSError):  # it has just gone
                reply = self._client.run(remote_call("obstacles", self._engine), workers=[worker])
                if obstacles := _if_same_version(worker, *reply[worker]):
                    raise MachineError(f"the worker {worker} cannot run scenarios: {'; '.join(obstacles)}")
                self._examined.add(worker)
        if threads:
            self._seen_at = time.monotonic()
        elif time.monotonic() - self._seen_at > silence_deadline_s():
            raise MachineError(
                f"the scheduler at {self._address} has had no worker for {silence_deadline_s():g} s. "
                f"Next, on each machine: dask worker {self._address}"
            )
        return min(sum(threads.values()), self._at_once or sum(threads.values()))

    def attempt(self, job: Job, folder: Path, should_stop: Callable[[], bool]) -> FailedRun | None:
        from distributed import KilledWorker

        with self._explaining_errors():
            # A retry goes elsewhere if it can, as the fault may be the machine's.
            failed_on = self._failed_on[folder]
            others = sorted(set(self._client.nthreads()) - failed_on) if failed_on else []
            future = self._client.submit(
                remote_call("run", *astuple(job)), pure=False, workers=others or None,
                allow_other_workers=bool(others),
            )  # fmt: skip
            while not future.done():
                if should_stop():
                    future.release()
                    return FailedRun("it was interrupted")
                time.sleep(POLL_S / 4)
            try:
                holders = self._client.who_has([future]).get(future.key) or ["that ran it"]
                worker, reply = holders[0], future.result(timeout=silence_deadline_s())
            except (KilledWorker, TimeoutError):
                return FailedRun("the workers that ran it were lost")
        failure, packed = _if_same_version(worker, *reply)
        if packed:
            _unpack(packed, folder)
        if not failure:
            return None
        failed_on.add(worker)
        return FailedRun(f"on {worker}: {failure[0]}", failure[1])

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask raises Exception itself too
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise MachineError(f"the scheduler at {self._address} is gone") from error
            raise MachineError(f"the cluster at {self._address} failed: {error!r}") from error


def remote_call(function: str, *arguments: Any) -> Callable[[], tuple[str, Any]]:
    """Calls a function of remote.py, and gives the worker's version with the answer.

    The call is sent as source text, which works where the kit is missing. Bytecode would crash another Python version.
    """
    names = {"source": _ENTRY, "arguments": (kit_version(), function, *arguments)}
    return functools.partial(eval, "exec(source, globals()) or enter(*arguments)", names)


def _if_same_version(worker: str, version: str, answer: Any) -> Any:
    if version != kit_version():
        raise MachineError(
            f"the worker {worker} has {'testbed ' * (' ' not in version)}{version}, and this is testbed "
            f"{kit_version()}. Next: install this version there and restart the worker, or stop it"
        )
    return answer


def _unpack(packed: bytes, folder: Path) -> None:
    partial = folder.with_suffix(".partial")
    try:
        partial.mkdir(parents=True)
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            archive.extractall(partial)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
