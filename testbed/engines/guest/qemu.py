"""One QEMU process: boot or restore it, exchange messages with it, save it. loader.py explains turns and the window."""

import fcntl
import functools
import mmap
import os
import re
import shutil
import signal
import socket
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from testbed.engines.guest import boards, loader
from testbed.engines.guest.boards import WINDOW_BYTES
from testbed.engines.guest.hardware import Hardware
from testbed.engines.guest.memory import Memory
from testbed.engines.guest.qmp import Monitor, QmpError
from testbed.errors import MachineError
from testbed.paths import cache_folder
from testbed.system import descriptors
from testbed.system.processes import DIE_WITH_PARENT, readable, silence_deadline_s

_CPU_SAMPLES = 20
_MEMORY_FILE, _STATE_FILE = "memory", "state"  # of a snapshot. The second has the CPU and the devices


class SnapshotError(MachineError):
    """QEMU cannot load a snapshot."""


def is_installed() -> bool:
    return bool(shutil.which(boards.current().program))


def how_to_install() -> str:
    return f"sudo apt-get install {boards.current().package}"


def version() -> str:
    program = boards.current().program
    if not is_installed():
        raise MachineError(f"{program} is not installed. Next: {how_to_install()}")
    return _version_of(program)


@functools.cache
def _version_of(program: str) -> str:
    printed = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=60).stdout
    found = printed.partition("\n")[0].removeprefix("QEMU emulator version ")
    if (major := re.match(r"\d+", found)) and int(major[0]) < 6:  # before it, memory cannot be mapped read-only
        raise MachineError(
            f"the guest needs QEMU 6.0 or newer, and {program} is {found}. "
            "Next: install a newer one, such as that of Debian 12 or Ubuntu 22.04"
        )
    return found


class Guest:
    """The guest is frozen, waiting for input, whenever none of these methods is running."""

    def __init__(
        self, hardware: Hardware, console: Path, snapshot: Path | None = None, will_be_saved: bool = False
    ) -> None:
        self._console = console
        self._undo = ExitStack()
        try:
            self._memory = Memory(hardware.memory_mib, snapshot and snapshot / _MEMORY_FILE, will_be_saved)
            self._undo.callback(self._memory.close)
            self._launch(hardware, incoming=snapshot is not None)
            if snapshot:
                self._restore(snapshot)
            else:
                text = Path(loader.__file__).read_bytes()
                self._window.write(text.ljust(loader.padded(len(text)), b"\n"))
            with self._explaining_failures():
                # The reply may never come: a guest that ends its turn at once blocks all of QEMU.
                self._monitor.post("cont")
                self._await_turn()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._undo.close()

    def send(self, data: bytes) -> None:
        room = WINDOW_BYTES - loader.HEADER.size
        for start in range(0, len(data), room):
            if start:
                self._take_turn()
            piece = data[start : start + room]
            loader.HEADER.pack_into(self._window, 0, len(piece), start + room < len(data))
            self._window[loader.HEADER.size : loader.HEADER.size + len(piece)] = piece

    def replies(self) -> Iterator[bytes]:
        """Run the guest and yield its messages, until it waits for input again."""
        pieces = []
        while True:
            self._take_turn()
            size, more = loader.HEADER.unpack_from(self._window)
            if not size:
                return
            pieces.append(self._window[loader.HEADER.size : loader.HEADER.size + size])
            if not more:
                yield b"".join(pieces)
                pieces = []

    def save(self, snapshot: Path) -> None:
        """Fill that folder. The guest is of no further use afterwards."""
        with (snapshot / _STATE_FILE).open("wb") as file, self._explaining_failures():
            loader.HEADER.pack_into(self._window, 0, loader.PREPARE_TO_BE_SAVED, True)
            self._release()
            deadline = time.monotonic() + silence_deadline_s()
            while loader.HEADER.unpack_from(self._window)[0] != loader.WAITING_TO_BE_SAVED:
                if time.monotonic() > deadline:
                    raise TimeoutError
                time.sleep(0.001)
            self._monitor.execute("stop")
            with self._migration("migrate") as stream, stream.makefile("rb") as incoming:
                shutil.copyfileobj(incoming, file, 1 << 20)
            self._await_migration()
        self._memory.save(snapshot / _MEMORY_FILE)

    def _launch(self, hardware: Hardware, incoming: bool) -> None:
        version()
        # Anonymous memory and socket pairs: a killed run leaves no files behind.
        window = descriptors.memfd_create("testbed-mailbox")
        self._undo.callback(os.close, window)
        os.ftruncate(window, WINDOW_BYTES)
        self._window = self._undo.enter_context(mmap.mmap(window, WINDOW_BYTES))
        ours, theirs = socket.socketpair()
        self._monitor = Monitor(ours, silence_deadline_s())
        self._undo.callback(self._monitor.close)
        self._turns, turns_end = os.pipe()
        self._undo.callback(os.close, self._turns)
        files, boot = [window, theirs.fileno(), self._memory.fd], ["-incoming", "defer"] if incoming else []
        if not incoming and (tree := hardware.device_tree()):
            files.append(descriptors.memfd_create("testbed-device-tree"))
            self._undo.callback(os.close, files[-1])
            os.write(files[-1], tree)
            boot = ["-dtb", f"/proc/self/fd/{files[-1]}"]
        with theirs, self._console.open("ab") as console, os.fdopen(turns_end, "wb") as turns:
            command = [
                *(*DIE_WITH_PARENT, boards.current().program, "-S", "-object"),
                f"memory-backend-file,id=window,mem-path=/proc/self/fd/{window},size={WINDOW_BYTES},share=on",
                *self._memory.arguments(),
                *hardware.arguments(),
                *("-chardev", f"socket,id=monitor,fd={theirs.fileno()}", "-mon", "monitor,mode=control"),
                *("-chardev", "file,id=console,path=/proc/self/fd/2,append=on", "-serial", "chardev:console"),
                *("-chardev", "stdio,id=turns,signal=off"),
                *boot,
            ]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=turns,
                stderr=console,
                pass_fds=files,
                start_new_session=True,
            )
            self._undo.callback(self._process.wait)
            self._undo.callback(self._process.kill)
            theirs.close()
            with self._explaining_failures():
                self._monitor.execute("qmp_capabilities")
            # Make the pipe block after one write: one page, in packet mode. QEMU has just set it to non-blocking.
            fcntl.fcntl(turns, fcntl.F_SETPIPE_SZ, mmap.PAGESIZE)
            fcntl.fcntl(turns, fcntl.F_SETFL, os.O_DIRECT)

    def _restore(self, snapshot: Path) -> None:
        try:
            with self._explaining_failures():
                with (snapshot / _STATE_FILE).open("rb") as file, self._migration("migrate-incoming") as stream:
                    stream.sendfile(file)
                self._await_migration()
        except (MachineError, OSError) as error:
            raise SnapshotError(f"cannot restore {snapshot}: {error}") from error

    def _migration(self, command: str) -> socket.socket:
        # The image, the window and the memory are shared files, and stay out of the stream.
        capabilities = [{"capability": name, "state": True} for name in ("x-ignore-shared", "events")]
        self._monitor.execute("migrate-set-capabilities", {"capabilities": capabilities})
        self._monitor.execute("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        ours, theirs = socket.socketpair()
        ours.settimeout(silence_deadline_s())
        with theirs:
            self._monitor.execute("getfd", {"fdname": "snapshot"}, fd=theirs.fileno())
        self._monitor.execute(command, {"uri": "fd:snapshot"})
        return ours

    def _await_migration(self) -> None:
        while (status := self._monitor.wait_for("MIGRATION")["status"]) != "completed":
            if status == "failed":
                raise QmpError("the snapshot was not transferred")

    def _take_turn(self) -> None:
        with self._explaining_failures():
            self._release()
            self._await_turn()

    def _release(self) -> None:
        for _ in range(2):
            self._await_turn()
            os.read(self._turns, 1)

    def _await_turn(self) -> None:
        if not readable([self._turns], silence_deadline_s()):
            raise TimeoutError
        if fcntl.ioctl(self._turns, termios.FIONREAD, bytes(4)) == bytes(4):
            raise EOFError

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self._record_cpu()
            raise self._failure(
                f"the guest hangs: no word for {silence_deadline_s():g} s (TESTBED_DEADLINE sets that)"
            ) from None
        except (EOFError, ConnectionError):
            raise self._failure("the guest stopped") from None
        except QmpError as error:
            raise self._failure(f"QEMU refused {error}") from None

    def _record_cpu(self) -> None:
        """A guest that hangs prints nothing, so save where its CPU is, if QEMU still answers."""
        self._monitor.set_deadline(1)
        with suppress(OSError, EOFError, QmpError):
            answers = [self._ask_monitor("info registers") for _ in range(_CPU_SAMPLES)]
            stack = [f"x /256gx 0x{address}" for address in re.findall(r"SP=(\w+)", answers[-1])]
            answers += map(self._ask_monitor, [*stack, *boards.current().debugging_commands])
            self._console.with_name("hung-cpu.log").write_text("\n".join(answers))

    def _ask_monitor(self, command: str) -> str:
        return str(self._monitor.execute("human-monitor-command", {"command-line": command}))

    def _failure(self, what: str) -> MachineError:
        self._process.kill()
        self._process.wait()
        lines = self._console.read_text(errors="replace").strip().splitlines()
        if panics := [line for line in lines if "Kernel panic" in line]:
            what, lines = "the guest's kernel panicked", panics
        if self._process.returncode == -signal.SIGBUS:  # in tmpfs, mapping a hole of the snapshot takes room
            what = f"the disk that holds the cache {cache_folder()} is full, or cannot be read"
        last_lines = "".join(f"\n  {line}" for line in lines[-5:])
        return MachineError(f"{what}. Its console is kept in {self._console}{last_lines}")
