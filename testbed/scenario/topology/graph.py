"""The topology as numbered nodes and ports, and the routes through it."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, permutations

from testbed.scenario.topology import addresses
from testbed.scenario.topology.routes import Routes
from testbed.scenario.topology.section import Topology

HEADER_BYTES = 58  # Ethernet, IPv4, UDP, BTH and ICRC
FRAME_OVERHEAD_BYTES = 24  # FCS, preamble and gap


@dataclass(frozen=True)
class Port:
    """What `node` sends to `peer`, and receives from it."""

    number: int
    node: str
    peer: str
    rate: int
    delay: int

    @property
    def name(self) -> str:
        return f"{self.node}:{self.peer}"

    @property
    def far_end(self) -> str:
        return f"{self.peer}:{self.node}"

    def time_for(self, wire_bytes: float) -> int:
        return round(wire_bytes * 8e12 / self.rate)


class Graph:
    def __init__(self, topology: Topology) -> None:
        self.hosts, self.switches = topology.hosts, topology.switches
        self.mtu, self.ip = topology.mtu, topology.ip
        self.header_bytes = HEADER_BYTES + 20 * (self.ip == 6)
        # rxe wants room for its longest headers. 104 gives the customary 4200. IPv6 needs at least 1280.
        self.ip_mtu = max(topology.mtu + 104, 1280 if self.ip == 6 else 0)
        self.largest_frame = self.ip_mtu + 14
        self.node_numbers = {name: number for number, name in enumerate([*self.hosts, *self.switches], 1)}
        self.ports: dict[str, Port] = {}
        self._ports_by_node: dict[str, list[Port]] = {node: [] for node in self.node_numbers}
        for link in topology.links:
            assert link.rate and link.delay is not None
            for node, peer in (link.between, link.between[::-1]):
                port = Port(len(self.ports) + 1, node, peer, link.rate, link.delay)
                self.ports[port.name] = port
                self._ports_by_node[node].append(port)

    def is_host(self, node: str) -> bool:
        return self.node_numbers[node] <= len(self.hosts)

    def bus_number(self, host: str) -> int:
        """The data path treats the way from a NIC to its host as one more port."""
        return len(self.ports) + self.node_numbers[host]

    def mac(self, port: Port) -> bytes:
        if self.is_host(port.node):
            return addresses.host_mac(self.node_numbers[port.node])
        return addresses.port_mac(port.number)

    def ports_of(self, node: str) -> list[Port]:
        return self._ports_by_node[node]

    def ports_along(self, nodes: list[str]) -> list[Port]:
        return [self.ports[f"{node}:{peer}"] for node, peer in pairwise(nodes)]

    def automatic_headroom(self, port: Port) -> int:
        """Both ways of the cable, and three frames: the one that crossed XOFF, and one begun at each end."""
        in_cable = 2 * port.delay * port.rate // (8 * 10**12)
        return in_cable + 3 * (self.largest_frame + FRAME_OVERHEAD_BYTES) + 84

    def round_trip(self, ports: list[Port]) -> int:
        """Of one full packet and its ACK, on an idle fabric."""
        both = self.mtu + 2 * (self.header_bytes + FRAME_OVERHEAD_BYTES)
        return sum(2 * port.delay + port.time_for(both) for port in ports)

    @cached_property
    def round_trips(self) -> set[int]:
        """Between each two hosts, by one of the shortest ways."""

        @cache
        def from_node(node: str, target: str) -> int:
            peer = self.routes[node, target][0]
            return one_link[f"{node}:{peer}"] + (0 if peer == target else from_node(peer, target))

        one_link = {name: self.round_trip([port]) for name, port in self.ports.items()}
        return {from_node(*pair) for pair in permutations(self.hosts, 2) if pair in self.routes}

    @cached_property
    def longest_round_trip(self) -> int:
        return max(self.round_trips, default=1)

    @cached_property
    def routes(self) -> Routes:
        neighbours = {node: frozenset(port.peer for port in ports) for node, ports in self._ports_by_node.items()}
        return Routes(neighbours, frozenset(self.switches))

    def some_path(self, source: str, target: str) -> list[str]:
        path = [source]
        while path[-1] != target:
            path.append(self.routes[path[-1], target][0])
        return path
