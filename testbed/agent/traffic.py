"""One run's traffic: connect, start together, wait, stop the fabric."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Protocol

from testbed.datapath.loaded import Datapath
from testbed.errors import MachineError
from testbed.system import processes
from testbed.system.channel import Message
from testbed.workloads.base import Connection, Setting, Workload
from testbed.workloads.builtin import Builtin
from testbed.workloads.iperf import Iperf
from testbed.workloads.perftest import WriteBandwidth

_ONE_FLOW_EACH = {"ib_write_bw": WriteBandwidth, "iperf3": Iperf}
_START_MARGIN_NS = 100_000_000
_PACKETS_PER_REPORT = 1000
_STOP_DEADLINE_S = 60


class Watcher(Protocol):
    """Something else that has news while traffic runs."""

    def news(self) -> Message: ...


class Traffic:
    def __init__(
        self, datapath: Datapath, setting: Setting, report: Callable[[Message], None], watchers: list[Watcher]
    ) -> None:
        self._datapath = datapath
        self._engine = datapath.engine
        self._setting = setting
        self._report = report
        self._watchers = watchers
        self._workloads: list[Workload] = []

    def run(self, flows: list[Message], limit: int, tick_ns: int, longest_tick_ns: int) -> Message:
        builtin = [flow for flow in flows if flow["program"] == "builtin"]
        self._workloads = [Builtin(self._setting, builtin)] if builtin else []
        self._workloads += [
            _ONE_FLOW_EACH[flow["program"]](self._setting, [flow]) for flow in flows if flow["program"] != "builtin"
        ]
        with ExitStack() as undo:
            self._setting.network.wake()
            connections = [
                connection
                for workload in self._workloads
                for connection in undo.enter_context(closing(workload)).connect()
            ]
            for connection in connections:
                self._plan(connection)
            origin_ns = time.monotonic_ns() + _START_MARGIN_NS
            self._engine.origin = self._setting.clock.fabric_time(origin_ns)
            self._engine.stop_at = self._engine.origin + limit
            self._setting.network.wake()
            for workload in self._workloads:
                workload.start(origin_ns)
            self._wait(origin_ns + self._setting.clock.kernel_span_ns(limit), tick_ns, longest_tick_ns)
            self._stop_fabric()
            for workload in self._workloads:
                workload.finish()
        return {
            "outcomes": [item for workload in self._workloads for item in workload.outcomes.items()],
            "outputs": [(each.flows[0]["number"], each.outputs()) for each in self._workloads],
        }

    def _plan(self, connection: Connection) -> None:
        flow = connection.flow
        source, target = (self._setting.network[flow[end]].number for end in ("from", "to"))
        self._datapath.plan_lanes(flow["number"], source, target, connection.source_qpn, flow["ports_out"])
        self._datapath.plan_lanes(flow["number"], target, source, connection.target_qpn, flow["ports_back"])

    def _wait(self, limit_ns: int, shortest_tick_ns: int, longest_tick_ns: int) -> None:
        rings = [ring.fd for ring in self._datapath.rings.values()]
        tick_ns, packets = shortest_tick_ns, 0
        report_ns = time.monotonic_ns() + tick_ns
        while (busy := [each for each in self._workloads if not each.is_done()]) and time.monotonic_ns() < limit_ns:
            wake_ns = min(limit_ns, report_ns, *(each.due_ns() or limit_ns for each in busy))
            watched = [*rings, *(fd for each in busy for fd in each.descriptors())]
            ready = set(processes.readable(watched, (wake_ns - time.monotonic_ns()) / 1e9))
            now_ns = time.monotonic_ns()
            for workload in busy:
                if ready.intersection(workload.descriptors()) or (workload.due_ns() or limit_ns + 1) <= now_ns:
                    workload.attend()
            if now_ns >= report_ns or ready.intersection(rings):
                self._send_progress()
                self._setting.network.wake()
                # Waking up costs wall time, so a fabric in which little moves is looked at less often.
                quiet = self._engine.from_hosts - packets < _PACKETS_PER_REPORT
                tick_ns = min(tick_ns * 2, longest_tick_ns) if quiet else max(tick_ns // 2, shortest_tick_ns)
                packets, report_ns = self._engine.from_hosts, now_ns + tick_ns

    def _stop_fabric(self) -> None:
        now = self._setting.clock.fabric_time(time.monotonic_ns())
        self._engine.stop_at = max(self._engine.origin, min(self._engine.stop_at, now))
        deadline = time.monotonic() + _STOP_DEADLINE_S
        self._setting.network.wake()
        while not self._engine.stopped:
            if time.monotonic() > deadline:
                raise MachineError("the data path did not stop")
            time.sleep(0.02)
            self._setting.network.wake()
        self._send_progress()

    def _send_progress(self) -> None:
        now = min(self._setting.clock.fabric_time(time.monotonic_ns()), self._engine.stop_at)
        progress = {
            "time": max(0, now - self._engine.origin),
            "origin": self._engine.origin,
            "flows_ended": sum(len(workload.outcomes) for workload in self._workloads),
            **{name: ring.take() for name, ring in self._datapath.rings.items()},
        }
        for watcher in self._watchers:
            progress |= watcher.news()
        self._report(progress)
