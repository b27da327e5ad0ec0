"""Workloads that are well-known programs, unmodified."""

import shlex
from typing import Annotated, Any

from pydantic import Field, model_validator
from typing_extensions import Self

from testbed.scenario.topology import addresses
from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.commands import Command, Figures, Patience, Ready, Runnable, Word, as_arguments
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.traffic.workload import Expansion, SomeHosts, Surroundings, Workload, chosen_hosts
from testbed.scenario.values.fields import AS_SIZE, Problem, between, one_of, whole
from testbed.scenario.values.units import SIZE

_PERFTESTS = [f"ib_{verb}_{what}" for verb in ("write", "read", "send", "atomic") for what in ("bw", "lat")]
_FIRST_PORT = 20000
_MPI_STACKS = {
    # UCX's other modules only slow the start.
    "ucx": (
        "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=rc_verbs,ud_verbs,self{shared} "
        "-x UCX_MODULES=ib -x UCX_IB_RX_QUEUE_LEN=256 -x UCX_IB_TRAFFIC_CLASS={tos}"
    ),
    "libfabric": (
        "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include verbs -x FI_PROVIDER=verbs,ofi_rxm "
        "-x FI_UNIVERSE_SIZE={ranks}"
    ),
}


class Tool(Workload, Patience):
    def command(self, role: str, host: str, run: str, **more: Any) -> Command:
        usual: dict[str, Any] = {"start": self.start, "deadline": self.deadline, "timeout": self.timeout}
        return Command.model_construct(name=f"{self.name}:{role}", host=host, run=f"exec {run}", **usual | more)


class Pair(Tool):
    """A server on `to`, and a client on `from`."""

    source: str = Field(alias="from")
    """The client's host."""
    target: str = Field(alias="to")
    """The server's host."""
    size: Annotated[int, between(SIZE, "1", "256MiB"), AS_SIZE] | None = None
    """The size of a message. Default: one that suits the test."""
    iterations: Annotated[int, whole(1, 10**7)] = 100
    """How many messages are sent."""
    options: list[Word] = Field(default_factory=list)
    """Further arguments for both programs."""

    def expand(self, around: Surroundings) -> Expansion:
        flow = Flow.model_construct(source=self.source, target=self.target, nic=self.nic)
        flow.check_against(around.graph)
        self.source, self.target = flow.source, flow.target
        port = _FIRST_PORT + around.number
        server, client, ready = self.lines(around.graph, port, shlex.join(self.options))
        return Expansion(
            commands=[
                self.command("server", self.target, server, ready=ready),
                self.command("client", self.source, client, rdma=True),
            ]
        )

    def lines(self, graph: Graph, port: int, options: str) -> tuple[str, str, Ready]:
        raise NotImplementedError

    def rdma_cm_target(self, graph: Graph) -> str:
        """rdma_cm takes the version of IP from the address that it is given."""
        return addresses.host_name(self.target) + "-v6" * (graph.ip == 6)

    def choosing(self, graph: Graph, options: str) -> str:
        """Options that choose a NIC, which are left out where neither host has a choice."""
        return "" if {self.source, self.target} <= set(graph.hosts) else f" {options}"

    def set_up_target(self, graph: Graph) -> str:
        """Where a client connects by TCP. Hosts with several NICs do that out of band, as on a cluster."""
        return addresses.side_address(graph.nics[self.target].host_number) if self.choosing(graph, "") else self.target


class Perftest(Pair):
    test: Annotated[str, one_of(*_PERFTESTS)]
    """Which of perftest's programs runs."""
    connection: Annotated[str, one_of("rc", "uc", "ud")] = "rc"
    """The type of its queue pairs."""
    rdma_cm: bool = False
    """Connect through rdma_cm."""
    iterations: Annotated[int, whole(5, 10**7)] = 1000
    """How many messages are sent. Default: 1000, or 100 for a latency test."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        verb = self.test.split("_")[1]
        if verb not in {"rc": [verb], "uc": ["write", "send"], "ud": ["send"]}[self.connection]:
            raise Problem(("connection",), f"{self.connection.upper()} queue pairs cannot do {verb}")
        if self.rdma_cm and self.connection == "uc":
            raise Problem(("rdma_cm",), "rdma_cm cannot connect UC queue pairs")
        if verb == "atomic" and self.size not in (None, 8):
            raise Problem(("size",), "an atomic is 8 bytes")
        if self.test.endswith("lat") and "iterations" not in self.model_fields_set:
            self.iterations = 100
        return self

    def lines(self, graph: Graph, port: int, options: str) -> tuple[str, str, Ready]:
        mtu = graph.mtu
        if self.connection == "ud" and (self.size or 0) > mtu:
            raise Problem(("size",), f"a datagram is at most the MTU, {mtu} bytes")
        size = self.size or (2 if self.test.endswith("lat") else mtu if self.connection == "ud" else 65536)
        words = [self.test, f"--CPU-freq --port={port} --iters={self.iterations} -c {self.connection.upper()}"]
        words += [] if "atomic" in self.test else [f"--size={size}"]
        words += ["--noPeak --report_gbits"] if self.test.endswith("bw") else []
        words += [f"-R --tos={self.dscp << 2}" if self.rdma_cm else f"-x $TESTBED_GID_INDEX --tclass={self.dscp << 2}"]
        words += ["--ipv6-addr"] if self.rdma_cm and graph.ip == 6 else []
        line = " ".join([*words, options]) + self.choosing(graph, "-d $TESTBED_DEVICE")
        if self.rdma_cm:
            # perftest takes only an IPv4 source. Without one, the client uses its NIC on the server's rail.
            source = self.choosing(graph, "--source_ip=$TESTBED_ADDRESS") if graph.ip == 4 else ""
            if graph.ip == 6 and graph.endpoints(graph.host_of(self.source), self.target)[0] != self.source:
                raise Problem(("rdma_cm",), "with IPv6, perftest's rdma_cm client cannot be put on another rail")
            return line, f"{line}{source} {self.rdma_cm_target(graph)}", Ready(rdma_port=port)
        return line, f"{line} {self.set_up_target(graph)}", Ready(port=port)


class Rping(Pair):
    def lines(self, graph: Graph, port: int, options: str) -> tuple[str, str, Ready]:
        line = f"with-dscp {self.dscp} rping -v -V -C {self.iterations} -S {self.size or 64}"
        line += f" -a {self.rdma_cm_target(graph)} -p {port} {options}"
        return f"{line} -s", f"{line} -c" + self.choosing(graph, "-I $TESTBED_ADDRESS"), Ready(rdma_port=port)


class Pingpong(Pair):
    def lines(self, graph: Graph, port: int, options: str) -> tuple[str, str, Ready]:
        line = f"with-dscp {self.dscp} ibv_rc_pingpong -c -g $TESTBED_GID_INDEX -m {graph.mtu} -n {self.iterations}"
        line += f" -s {self.size or 4096} -p {port} {options}" + self.choosing(graph, "-d $TESTBED_DEVICE")
        return line, f"{line} {self.set_up_target(graph)}", Ready(port=port)


class Mpi(Tool):
    hosts: SomeHosts = None
    """Where the ranks run. `[h1/rail1, h1/rail2]` puts two on h1, each on its own NIC."""
    ranks_per_nic: Annotated[int, whole(1, 16)] = 1
    """How many ranks run on each of `hosts`. Those of one host have consecutive numbers."""
    shared_memory: bool = False
    """Under `ucx`, ranks of one host talk through shared memory, and not through their NICs."""
    run: Runnable
    """The MPI program, as a list or as a script for `sh`."""
    stack: Annotated[str, one_of(*_MPI_STACKS)] = "ucx"
    """What carries Open MPI's messages. `libfabric` always uses IPv4."""
    figures: Figures = Field(default_factory=list)
    """Numbers to [take from the ranks' output](programs.md#figures) into the result of the command `NAME:mpirun`."""

    def expand(self, around: Surroundings) -> Expansion:
        graph = around.graph
        nics = [
            graph.nics[graph.nic(name, self.nic)] for name in chosen_hosts("hosts", self.hosts, graph, nic=self.nic)
        ]
        nics = [nic for nic in nics for _ in range(self.ranks_per_nic)]
        order = list(dict.fromkeys(nic.host for nic in nics))
        nics.sort(key=lambda nic: order.index(nic.host))  # as mpirun numbers the ranks
        hosts, program = [nic.host for nic in nics], as_arguments(self.run)
        if self.shared_memory and self.stack != "ucx":
            raise Problem(("shared_memory",), "libfabric's verbs provider has no shared memory. Use `stack: ucx`")
        if self.shared_memory and len(order) == len(hosts):
            raise Problem(("shared_memory",), "this has no effect while each host has one rank. Set `ranks_per_nic`")
        if any(nic.name != nic.host for nic in nics):
            label = f"$(echo {','.join(nic.label for nic in nics)} | cut -d, -f$((OMPI_COMM_WORLD_RANK + 1)))"
            program = ["sh", "-c", f'exec with-nic {label} "$@"', "sh", *program]
        launcher = f"mpirun --allow-run-as-root --prtemca plm_ssh_agent on-host --bind-to none -H {','.join(hosts)}"
        stack = _MPI_STACKS[self.stack].format(tos=self.dscp << 2, ranks=len(hosts), shared=",sm" * self.shared_memory)
        line = f"{launcher} --mca btl self --mca osc ^ucx {stack} {shlex.join(program)}"
        if self.stack == "libfabric":  # it has no working setting for this. The ranks inherit the library
            line = f"with-dscp {self.dscp} {line}"
        return Expansion(commands=[self.command("mpirun", hosts[0], line, rdma=True, figures=self.figures)])
