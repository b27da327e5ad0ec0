"""The kit's own verbs program, c/flows.c. One process moves all its flows."""

import subprocess
from collections import Counter

from testbed.system.channel import Message
from testbed.system.processes import Reader
from testbed.workloads.base import Connection, ReportingWorkload


class Builtin(ReportingWorkload):
    def connect(self) -> list[Connection]:
        in_order = sorted(self.flows, key=lambda flow: flow["start_ns"])
        self._streams = [(flow, size) for flow in in_order for size in flow["streams"]]
        self._unfinished = {flow["number"]: len(flow["streams"]) for flow in self.flows}
        completions: Counter[str] = Counter()
        for flow, _ in self._streams:
            completions.update({flow["from"]: flow["depth"], flow["to"]: flow["depth"]})
        hosts = [self.host(name) for name in completions]
        lines = [f"{len(hosts)} {len(self._streams)} {max(flow['message'] for flow in self.flows)}"]
        lines += [
            f"{host.namespaces.fds['net']} {host.namespaces.fds['mnt']} {host.gid_index} {completions[host.name]}"
            for host in hosts
        ]
        places = {name: place for place, name in enumerate(completions)}
        lines += [_describe(flow, size, places) for flow, size in self._streams]
        process = subprocess.Popen(
            [self.setting.programs / "flows"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[fd for host in hosts for fd in host.namespaces.fds.values()],
            pipesize=1 << 20,  # holds the largest job, so neither side blocks the other
        )
        self.own(process)
        assert process.stdin and process.stdout
        self.commands, self.reports = process.stdin, Reader(process.stdout)
        self.commands.write("\n".join([*lines, ""]).encode())
        self.commands.flush()
        return [self.read_connection(flow) for flow, _ in self._streams]

    def stream_ended(self, stream: int, end_ns: int, problem: str | None) -> None:
        number = self._streams[stream][0]["number"]
        self._unfinished[number] -= 1
        if problem or not self._unfinished[number]:
            self.outcomes.setdefault(number, {"end_ns": end_ns, "problem": problem})


def _describe(flow: Message, size: int, places: dict[str, int]) -> str:
    rest = (flow[key] for key in ("message", "depth", "start_ns", "mtu", "tos", "timeout_code", "retries"))
    return " ".join(map(str, (places[flow["from"]], places[flow["to"]], flow["verb"], size, *rest)))
