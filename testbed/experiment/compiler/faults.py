"""The `faults` section as rows of the data path's table: one for each port or host that a fault acts on."""

import math
from collections.abc import Callable
from typing import Any

from testbed.scenario.faults import Fault
from testbed.scenario.resolved import Resolved
from testbed.scenario.topology.graph import Graph, Port
from testbed.scenario.values.clock import NEVER
from testbed.system.btf import assign

CERTAIN = 1 << 48  # as in bpf/core/kernel.h
_SYMBOLS, _SYMBOL_BITS, _CORRECTABLE = 544, 10, 15  # RS(544,514)
_KINDS = {"ber": "FEC", "flap": "DOWN", "receive_rate": "SLOW", "pause_forever": "STUCK"}


def rows(scenario: Resolved) -> list[tuple[int, Fault, Port]]:
    """Rows from 1, each with the place of its fault in the scenario."""
    graph = scenario.graph
    return [
        (index, fault, port) for index, fault in enumerate(scenario.document.faults) for port in _places(fault, graph)
    ]


def _places(fault: Fault, graph: Graph) -> list[Port]:
    """A host's fault has a row for each NIC, under that NIC's first port."""
    if fault.host:
        return [port for nic in fault.nics(graph) for port in graph.ports_of(nic)[:1]]
    return [graph.ports[name] for name in fault.ports(graph)]


def fill(
    scenario: Resolved, table: Any, ports: Any, constants: dict[str, int], seed_for: Callable[[str], int]
) -> list[tuple[int, ...]]:
    """Fill the table, chain its rows to their ports, and return the timed changes that they need."""
    flow_numbers = {flow.name: number for number, flow in enumerate(scenario.traffic.flows, 1)}
    changes: list[tuple[int, ...]] = []
    # Backwards, so that a fault which is added to a live fabric joins the end of its chain.
    for number, (index, fault, port) in reversed(list(enumerate(rows(scenario), 1))):
        kind = "BURST" if fault.burst else _KINDS.get(fault.kind, fault.kind.upper())
        row, end = table[number], fault.until
        assign(row, kind=constants[f"FAULT_{kind}"], port=port.number, start=fault.start, end=end)
        assign(row, random=seed_for(f"fault {index} {port.name}"), **_details(fault, port, flow_numbers))
        row.roce_only, row.reliable_only = bool(fault.only), fault.only == "rc"
        if fault.host:
            changes += [(at, constants["CHANGE_HOST_FAULT"], 0, 0, number) for at in (fault.start, end) if at != NEVER]
        settings = ports[scenario.graph.bus_number(port.node) if fault.host else port.number].set
        row.next, settings.first_fault = settings.first_fault, number
        if fault.program is not None:
            settings.program_fault = number
    return changes


def codeword_chances(bit_error_ratio: float) -> tuple[float, float]:
    """How likely a codeword is to be beyond repair, and to be repaired, if bits fail independently."""
    bad = 1 - (1 - bit_error_ratio) ** _SYMBOL_BITS
    with_errors = [math.comb(_SYMBOLS, n) * bad**n * (1 - bad) ** (_SYMBOLS - n) for n in range(_SYMBOLS + 1)]
    return sum(with_errors[_CORRECTABLE + 1 :]), sum(with_errors[1 : _CORRECTABLE + 1])


def _chances(first: float, second: float = 0) -> dict[str, int]:
    return {"chance": round(first * CERTAIN), "second_chance": round(second * CERTAIN)}


def _details(fault: Fault, port: Port, flow_numbers: dict[str, int]) -> dict[str, int]:
    if fault.loss is not None and fault.burst:
        # Two states (Gilbert's model): this mean loss, in bursts of this mean length.
        return _chances(fault.loss / (1 - fault.loss) / fault.burst, 1 / fault.burst)
    if fault.loss is not None or fault.duplicate is not None:
        return _chances(fault.loss or fault.duplicate or 0)
    if fault.ber is not None:
        interleave = 1 if port.rate < 100e9 else 2 if port.rate < 800e9 else 4
        return {
            "interleave": interleave,
            "severity": round(fault.ber * CERTAIN),
            **_chances(*codeword_chances(fault.ber)),
        }
    if packet := fault.packet:
        return {"flow": flow_numbers.get(packet.flow or "", 0), "psn": packet.psn, "transmission": packet.transmission}
    if fault.flap:
        return {"period": fault.flap.down + fault.flap.up, "down_time": fault.flap.down}
    return {"mtu": fault.mtu or 0, "rate": (fault.receive_rate or 0) // 1000}
