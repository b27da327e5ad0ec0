"""A collective, by c/collective.c. Each pair of hosts that it joins counts as a flow."""

from collections import Counter

from testbed.agent.programs.base import Connection, Setting
from testbed.agent.programs.builtin import OwnProgram
from testbed.system.channel import Message


class CollectiveProgram(OwnProgram):
    def __init__(self, setting: Setting, flows: list[Message], schedule: Message) -> None:
        super().__init__(setting, flows)
        self._schedule = schedule

    def connect(self) -> list[Connection]:
        hosts, transfers = self._schedule["hosts"], self._schedule["transfers"]
        streams = [flow for flow in self.flows for _ in flow["streams"]]
        depths = Counter(int(row.partition(" ")[0]) for row in transfers)
        completions = Counter(dict.fromkeys(hosts, 0))
        lines = []
        for number, flow in enumerate(streams):
            completions.update({flow["from"]: depths[number], flow["to"]: depths[number]})
            ends = (hosts.index(flow["from"]), hosts.index(flow["to"]), depths[number])
            lines.append(" ".join(map(str, (*ends, *self.connection_words(flow)))))
        sizes = f"{len(streams)} {len(transfers)} {self._schedule['words']} {self.flows[0]['start_ns']}"
        return self.connect_program("collective", sizes, completions, [*lines, *transfers], streams)

    def stream_ended(self, stream: int, end_ns: int, problem: str | None) -> None:
        super().stream_ended(stream, end_ns, problem)
        for flow in self.flows if problem else []:  # the others would wait for ever
            self.outcomes.setdefault(flow["number"], {"end_ns": end_ns, "problem": problem})
