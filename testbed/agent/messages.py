"""All that the orchestrator and the agent say to each other, in the order in which a run uses it.

`Request[X]` is answered with an X. Times are fabric picoseconds since the origin, which is when the first flows start.
"""

from typing import Any

from testbed.system.channel import Message, Request

WORKSPACE = "/run/testbed"  # what the kit gives to the programs of every host
WORK_FOLDER = f"{WORKSPACE}/work"
CONDA_PREFIX = f"{WORKSPACE}/conda"
# The data path is loaded before any message. If this file is beside it, it says for how many packets to make room.
STORE_SIZE_FILE = "store-size.txt"
VOLUME_ID_OFFSET = 1072  # of the UUID in an EROFS file system


class Imports(Message):
    """Python modules, for the process that `warm-python` forks from."""

    modules: list[str]
    env: dict[str, str]


class BuildStep(Message):
    arguments: list[str]
    env: dict[str, str]


class Volume(Message):
    """A folder or a container of the user's, as a read-only file system whose UUID is `digest`."""

    digest: str
    name: str
    at: str | None
    """A folder's place, from the working folder. None for a container."""
    env: dict[str, str]
    workdir: str


class Mount(Request[None]):
    volumes: list[Volume]
    files: list[str] | None
    """The file of each. Without them, each is in persistent memory."""


class Install(Request[None]):
    """Unpack the user's files into the working folder, and take a step of `setup` there."""

    archive: bytes
    build: BuildStep | Imports | None


class Veth(Message):
    node: str
    port: int
    peer: str
    peer_port: int


class NicPlan(Message):
    name: str
    host: str
    host_number: int
    label: str
    network: str
    subnet: int
    bus: int
    """The number of the port that joins it to its host."""


class Build(Request[None]):
    """All that the namespaces and veths depend on. Scenarios that agree in this share a snapshot."""

    nics: list[NicPlan]
    """In the order of their nodes' numbers."""
    switches: list[str]
    cables: list[Veth]
    mtu: int
    ipv6: bool


class RdmaDevice(Message):
    address: str
    device: str
    gid_index: int


class Description(Message):
    btf: bytes
    """The layouts of the data path's tables."""
    devices: dict[str, RdmaDevice]


class Describe(Request[Description]):
    pass


class AttachProgram(Request[None]):
    """Compile a user's fault, and run it on what `port` receives."""

    fault: int
    port: int
    name: str
    text: str


class LoadedPlugin(Message):
    slot: int
    """0 if the kernel refused it."""
    btf: bytes
    verifier_log: str


class LoadPlugin(Request[LoadedPlugin]):
    """Put a congestion control or a load balancer into the data path: a user's object file, or else a bundled one."""

    name: str
    code: bytes | None


class TraceRxe(Request[None]):
    text: str


class WriteTables(Request[None]):
    tables: dict[str, bytes]


class StartClock(Request[None]):
    seed: int = 0
    shift: int = 0
    """log2 of how many times slower than the kernel's clock the fabric runs."""


class Frame(Message):
    port: int
    content: bytes


class ExchangeLldp(Request[list[Frame]]):
    """Send each frame from its port. The reply is what the ports at the far ends received."""

    frames: list[Frame]


class FlowJob(Message):
    number: int
    program: str
    source: str
    target: str
    verb: str
    streams: list[int]
    """The bytes of each queue pair."""
    message: int
    depth: int
    landing_bytes: int
    """The memory in which the messages of one queue pair land."""
    start: int
    mtu: int
    time_per_byte: float
    tos: int
    timeout_code: int
    retries: int | None
    """None is for ever."""
    ports_out: list[list[int]]
    """For each queue pair, the ports that its data is pinned to, if any."""
    ports_back: list[list[int]]


class ScheduleJob(Message):
    """The input of c/executor.c."""

    flows: list[FlowJob]
    routes: list[int]
    """The place in `flows` of each route's flow. A flow's routes have equal shares of its queue pairs."""
    is_workload: bool
    """If so, its flows fail together, and its times are wanted. If not, it holds all the independent flows."""
    start: int
    operations: int
    dependencies: int
    streams: int
    columns: bytes


class Launch(Request[int]):
    """Connect the flows and start them. The reply is the time from which their `start`s count."""

    flows: list[FlowJob]
    """Those that have a program of their own."""
    schedules: list[ScheduleJob]
    limit: int | None
    """The fabric stops this long afterwards."""


class ReadySign(Message):
    port: int | None
    rdma_port: int | None
    output: str | None


class WindowSize(Message):
    rows: int
    columns: int


class StartCommand(Request[int]):
    """The reply is the time at which it started."""

    number: int
    host: str
    arguments: list[str]
    env: dict[str, str]
    user: str
    container: str | None
    fabric_time: bool
    ready: ReadySign | None
    eager: bool
    """Whether its output is sent on at once, for a person who is watching."""
    terminal: WindowSize | None


class Input(Message):
    data: bytes
    is_last: bool


class Signal(Message):
    number: int


class TellCommand(Request[None]):
    """Has no effect on a command that has gone."""

    number: int
    what: Input | Signal | WindowSize


class Ending(Message):
    exit_status: int
    span: int
    roce_bytes: int
    unstarted: str | None = None
    """Why it could not be started."""


class CommandNews(Message):
    number: int
    output: dict[str, bytes]
    """For stdout and stderr."""
    unfed: int
    """The bytes of input that it has not taken yet."""
    became_ready: bool
    ending: Ending | None


class RxeEvent(Message):
    time: int
    kind: str
    host: int
    qpn: int
    psn: int


class Progress(Message):
    time: int
    origin: int
    """On the data path's own clock, which its captures use."""
    packets: int
    flows_ended: int
    all_ended: bool
    """All that was launched: the flows, and the schedules' computes too."""
    commands: list[CommandNews]
    rings: dict[str, bytes]
    """The records that each of the data path's ring buffers held."""
    trace: list[RxeEvent]


class Advance(Request[Progress]):
    """Let time pass. The reply comes at that time, after a fraction of a second on the wall, or when there is news."""

    until: int


class Patch(Message):
    table: str
    offset: int
    content: bytes


class AmendTables(Request[None]):
    """Change settings under a running fabric."""

    patches: list[Patch]
    next_change: int
    change_count: int


class PatchTables(Request[None]):
    patches: list[Patch]


class StopFabric(Request[Progress]):
    pass


class FlowOutcome(Message):
    number: int
    end: int | None = None
    problem: str | None = None
    arrived: int | None = None
    """Of a TCP flow, whose bytes the data path does not count."""
    reported_gbps: float | None = None


class ProgramOutput(Message):
    flow: int
    role: str
    text: str


class ScheduleOutcome(Message):
    end: int | None
    times: bytes
    """As c/schedule.h describes them."""


class FlowsEnded(Message):
    outcomes: list[FlowOutcome]
    schedules: list[ScheduleOutcome]
    """Of the workloads, in the order of the launch."""
    outputs: list[ProgramOutput]


class EndFlows(Request[FlowsEnded]):
    pass


class State(Message):
    time: int
    tables: dict[str, bytes]
    samples: bytes
    """Taken after the tables, so that a send state which is no longer in them has left its totals."""
    rxe_counters: dict[str, dict[str, int]]
    maps: dict[str, dict[str, Any]]
    """The contents of users' eBPF maps, by the number of their fault."""
    kernel_warnings: list[str]


class ReadOut(Request[State]):
    rows: dict[str, int]
    """How many rows of each table are wanted. The agent adds the tables whose size only it knows."""
