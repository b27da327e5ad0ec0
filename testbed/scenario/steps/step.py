"""What `trace` and `training` share: where the ranks are, the scale, and the way from a builder to an expansion."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import PrivateAttr

from testbed.scenario.steps import ideal, stuck
from testbed.scenario.steps.builder import Builder
from testbed.scenario.topology.graph import Graph
from testbed.scenario.traffic.algorithms import ALGORITHMS, Method
from testbed.scenario.traffic.schedule import NOT_REACHED, UNMATCHED, USUAL_INNER_RATE, Rank, Schedule
from testbed.scenario.traffic.scheduled import ScheduleWorkload
from testbed.scenario.traffic.workload import Expansion, SomeHosts, chosen_hosts
from testbed.scenario.values.fields import AS_RATE, AS_RATIO, Problem, between, one_of, or_word, share, whole
from testbed.scenario.values.units import RATE
from testbed.scenario.values.wording import counted

MOST_RANKS = 4096


@dataclass(frozen=True)
class Plan:
    """What is known of a step before it runs."""

    operations: int
    ideal: ideal.IdealTimes
    warnings: list[str]


class Step(ScheduleWorkload):
    hosts: SomeHosts = None
    """Where the ranks are, in order. Hosts that are left over stay idle."""
    ranks_per_host: Annotated[int | None, whole(1, 128), or_word("auto")] = None
    """So many neighbouring ranks share a host, and divide its NICs. `auto` is one rank for each NIC."""
    inner_rate: Annotated[int, between(RATE, "1G", "100000G"), AS_RATE] = USUAL_INNER_RATE
    """The rate at which a rank sends to the others on its host, as over NVLink. That traffic is not on the fabric."""
    scale: Annotated[float, share("1/1000000000", "1"), AS_RATIO] = 1.0
    """Multiplies all bytes and all compute times. The fabric's delays stay as they are."""
    algorithm: Annotated[str, one_of(*ALGORITHMS["all-reduce"])] = "ring"
    """How its collectives travel. One that does not have this algorithm uses its own default."""
    channels: Annotated[int, whole(1, 32)] = 1
    """Each collective is divided over this many channels, each with its own connections."""
    _plan: Plan = PrivateAttr()

    @property
    def plan(self) -> Plan:
        """Once it has been expanded."""
        return self._plan

    def places(self, graph: Graph) -> list[Rank]:
        """Every place that a rank could take, in order."""
        places: list[Rank] = []
        for host in chosen_hosts("hosts", self.hosts, graph, 1, self.nic):
            nics = [nic for (nic,) in graph.rails([host], self.nic)]
            count = self.ranks_per_host or len(nics)
            shares = (nics[number % len(nics) :: count] for number in range(count))
            places += [Rank(graph.host_of(own[0]), tuple(own)) for own in shares]
        return places

    def builder(self, graph: Graph, ranks: int) -> Builder:
        if ranks > len(places := self.places(graph)):
            hosts = len({place.host for place in places})
            raise Problem(
                ("hosts",),
                f"there are {ranks:,} ranks, and {counted(hosts, 'host')} with room for {len(places):,}. "
                "Add hosts, or raise `ranks_per_host`",
            )
        return Builder(Schedule(places[:ranks], self.inner_rate), self.scale, Method(self.algorithm, self.channels))

    def finish(self, built: Builder, graph: Graph) -> Expansion:
        """Raises ValueError if the schedule could never finish, and Problem for a mistake in the scenario."""
        if not len(built.schedule):
            built.schedule.join(0)
        try:
            times = _play(built, graph)
        except OverflowError:  # of picoseconds in 63 bits
            raise Problem((), "the step would take more than the limit of 100 days. Use `scale`") from None
        if cause := stuck.explain(built.schedule, built.envelopes, times):
            raise ValueError(cause)
        self._plan = Plan(built.operations, times, built.warnings)
        return self.scheduled(built.schedule, graph, ideal.finish_time(built.schedule, times))


def _play(built: Builder, graph: Graph) -> ideal.IdealTimes:
    """With the optional dependencies if the schedule can finish with them, and otherwise without."""
    schedule, envelopes, required = built.schedule, built.envelopes, len(built.schedule.earlier)
    for later, earlier in built.optional:
        schedule.after_end(later, earlier)
    times = ideal.play(schedule, graph, envelopes)
    if NOT_REACHED in times.ends and (built.optional or envelopes.awaiting_match):
        del schedule.earlier[required:], schedule.later[required:], schedule.on_start[required:]
        envelopes.awaiting_match.clear()
        for operation in envelopes.addresses:
            schedule.partners[operation] = UNMATCHED
        built.warnings.append(built.without_optional)
        return ideal.play(schedule, graph, envelopes)
    for send, later in envelopes.awaiting_match.items():
        schedule.after_start(later, schedule.partners[send])
    return times
