"""The guest engine: the agent in a QEMU machine whose kernel keeps fabric time (kernel/event_clock.h)."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from testbed.agent.messages import StartClock
from testbed.engines import plugin_compiler
from testbed.engines.agent_link import AgentLink
from testbed.engines.guest import compiler, image, qemu, snapshots
from testbed.engines.guest.building import architectures
from testbed.engines.guest.hardware import Accelerator, Hardware, fastest_accelerator
from testbed.engines.protocol import Order, Say, Terms
from testbed.errors import MachineError
from testbed.scenario.plugins.declaration import Declaration
from testbed.scenario.resolved import Resolved
from testbed.scenario.values.clock import MS
from testbed.system import channel

_VERSIONED = ("ibverbs-providers", "perftest", "mininet", "python3-bpfcc")
# A server that ignores SIGTERM may go on sending meanwhile, so this is short.
_TIME_TO_TERMINATE = 100 * MS


class GuestEngine:
    name = "guest"
    isolates = True

    def obstacles(self) -> list[str]:
        try:
            qemu.version()
        except MachineError as error:
            return [str(error)]
        return [] if image.is_built() else list(filter(None, [image.build_obstacle()]))

    def diagnose(self, try_transfer: Callable[[], list[str]]) -> list[str]:
        unbuilt = [] if image.is_built() else ["the guest image is not built yet. Next: testbed setup"]
        return self.obstacles() or unbuilt or try_transfer()

    def prepare(self, say: Say, packages: Iterable[str] = ()) -> None:
        image.ensure(say, packages)

    def runs_at_once(self, memory_mib: int) -> int:
        free = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
        return max(1, min(len(os.sched_getaffinity(0)), int(free[1] if free else 0) // 1024 // memory_mib))

    def terms(self, scenario: Resolved, is_live: bool) -> Terms:
        traffic, document = scenario.traffic, scenario.document
        has_programs = bool(
            is_live or traffic.commands or document.setup.build or not all(flow.is_own for flow in traffic.flows)
        )
        return Terms(
            engine=self.name,
            clock=StartClock(seed=document.seed),
            accelerator=Accelerator.COUNTING if has_programs else fastest_accelerator(),
            runs_freely=False,
            time_to_terminate=_TIME_TO_TERMINATE,
            record={"guest_memory_mib": scenario.sizing.memory_mib, "guest_architecture": architectures.guest()},
        )

    def compile_plugin(self, plugin: Declaration, say: Say) -> bytes:
        built = image.ensure(say)
        return plugin_compiler.compiled(plugin, compiler.version(built), lambda: compiler.clang(built, say), say)

    @contextmanager
    def open(self, order: Order, console: Path, say: Say) -> Iterator[AgentLink]:
        qemu.version()
        packages = order.scenario.document.setup.packages
        built = image.ensure(say, packages)
        load = snapshots.load_step(built, order.scenario.sizing.packets)
        steps = [load, *((step, channel.encode(request)) for step, request in order.steps)]
        accelerator = Accelerator(str(order.terms.accelerator))
        memory_mib = order.scenario.sizing.memory_mib
        hardware = Hardware(built.system, accelerator, memory_mib, layer=built.layer, volumes=order.volumes)
        with closing(snapshots.restore(hardware, steps, console, say)) as guest:
            link = snapshots.link_to(guest, console, say)
            installed, wanted = built.package_versions(), (*_VERSIONED, *packages)
            link.versions = {"linux": installed[f"linux-image-{built.architecture}"]}
            link.versions |= {name: installed[name] for name in wanted if name in installed}
            link.versions |= built.untested_packages()
            link.versions |= {"qemu": qemu.version(), "image": built.version()}
            yield link
