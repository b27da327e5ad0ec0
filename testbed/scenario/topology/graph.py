"""The topology as numbered nodes and ports, and the routes through it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from testbed.scenario.topology import addresses
from testbed.scenario.topology.section import Topology

HEADER_BYTES = 58  # Ethernet, IPv4, UDP, BTH and ICRC
FRAME_OVERHEAD_BYTES = 24  # FCS, preamble and gap
RXE_WINDOW_PACKETS = 128

# For a node and a destination host, the neighbours that are on a shortest way there. For SRv6, a switch
# also has a route to each switch beside it.
Routes = dict[tuple[str, str], list[str]]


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
        # rxe wants room for its longest headers. 104 gives the customary 4200.
        self.ip_mtu = topology.mtu + 104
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
    def round_trips(self) -> list[int]:
        """Between each two hosts, by one of the shortest ways."""
        pairs = (pair for pair in self.routes if self.is_host(pair[0]))
        return [self.round_trip(self.ports_along(self.some_path(*pair))) for pair in pairs]

    @cached_property
    def longest_round_trip(self) -> int:
        return max(self.round_trips, default=1)

    @cached_property
    def routes(self) -> Routes:
        return self.routes_without(())

    def routes_without(self, dead_ports: Collection[str]) -> Routes:
        """A link counts as dead if either direction is. Hosts do not forward."""
        alive = [port for port in self.ports.values() if port.name not in dead_ports and port.far_end not in dead_ports]
        between_switches = (port for port in alive if not (self.is_host(port.node) or self.is_host(port.peer)))
        routes: Routes = {(port.node, port.peer): [port.peer] for port in between_switches}
        senders: dict[str, list[str]] = {node: [] for node in self.node_numbers}
        for port in alive:
            senders[port.peer].append(port.node)
        for host in self.hosts:
            reached, edge = {host}, [host]
            while edge:  # breadth first, by hand: networkx takes seconds over a large fabric
                nearer: dict[str, list[str]] = {}
                for peer in sorted(edge):
                    for node in senders[peer]:
                        if node not in reached:
                            nearer.setdefault(node, []).append(peer)
                routes |= {(node, host): peers for node, peers in nearer.items()}
                reached.update(nearer)
                edge = [node for node in nearer if not self.is_host(node)]
        return routes

    def some_path(self, source: str, target: str) -> list[str]:
        path = [source]
        while path[-1] != target:
            path.append(self.routes[path[-1], target][0])
        return path
