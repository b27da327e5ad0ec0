"""A collective, by c/collective.c. Each pair of hosts that it joins counts as a flow."""

from collections import Counter

from testbed.agent.messages import CollectiveJob
from testbed.agent.programs.base import Connection, Setting
from testbed.agent.programs.builtin import OwnProgram


class CollectiveProgram(OwnProgram):
    def __init__(self, setting: Setting, job: CollectiveJob) -> None:
        super().__init__(setting, job.flows)
        self._job = job

    def connect(self) -> list[Connection]:
        hosts, transfers = self._job.hosts, self._job.transfers
        streams = [flow for flow in self.flows for _ in flow.streams]
        depths = Counter(int(row.partition(" ")[0]) for row in transfers)
        completions = Counter(dict.fromkeys(hosts, 0))
        lines = []
        for number, flow in enumerate(streams):
            completions.update({flow.source: depths[number], flow.target: depths[number]})
            ends = (hosts.index(flow.source), hosts.index(flow.target), depths[number])
            lines.append(" ".join(map(str, (*ends, *self.connection_words(flow)))))
        sizes = f"{len(streams)} {len(transfers)} {self._job.words} {self.start_ns(self.flows[0])}"
        return self.connect_program("collective", sizes, completions, [*lines, *transfers], streams)

    def stream_ended(self, stream: int, end_ns: int, problem: str | None) -> None:
        super().stream_ended(stream, end_ns, problem)
        for flow in self.flows if problem else []:  # the others would wait for ever
            self.flow_ended(flow, end_ns, problem)
