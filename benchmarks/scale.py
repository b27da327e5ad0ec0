"""Large fabrics and long runs."""

import subprocess
import sys
import tempfile
from pathlib import Path

import testbed
from benchmarks.measuring import Figure, large_run, medians, timed
from testbed.experiment.compiler import jobs
from testbed.scenario.loading import resolved
from tests.support.machine import debian_machine


def hosts_128() -> Figure:
    return _fits(128, 1024)


def hosts_256() -> Figure:
    return _fits(256, 2048)


def build_growth() -> Figure:
    small, large = medians(lambda: _build_s(64, spines=4), lambda: _build_s(256, spines=16))
    return Figure(
        large / small / 4, 1.25, f"384 links and 256 hosts in {large:.1f} s; a quarter of both in {small:.1f} s"
    )


def build_against_mininet() -> Figure:
    ours, theirs = medians(lambda: _build_s(64, spines=4), lambda: _build_s(64, spines=4, by_default=True))
    return Figure(ours / theirs, 0.2, f"76 nodes in {ours:.1f} s, and in {theirs:.1f} s by Mininet's default way")


def long_run_memory() -> Figure:
    def peaks_mb(size: str) -> tuple[float, float]:
        """Of the orchestrator, and of QEMU."""
        code = (
            "import resource, sys, testbed\n"
            "changes = {'flows.a.bytes': sys.argv[1], 'capture': ['h1:leaf1'], 'expect': []}\n"
            "scenario = testbed.load('one-flow', changes=changes)\n"
            "assert testbed.run(scenario, sys.argv[2]).passed\n"
            "print(*(resource.getrusage(of).ru_maxrss for of in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))"
        )
        with tempfile.TemporaryDirectory() as folder:
            printed = subprocess.run([sys.executable, "-c", code, size, folder], check=True, capture_output=True).stdout
        ours, guest = (int(word) / 1e3 for word in printed.split())
        return ours, guest

    short, long = peaks_mb("64MB"), peaks_mb("640MB")
    details = (
        f"640 MB with a capture: {long[0]:.0f} MB and QEMU {long[1]:.0f} MB; 64 MB: {short[0]:.0f} and {short[1]:.0f}"
    )
    return Figure(max(after / before for before, after in zip(short, long, strict=True)), 1.25, details)


def _fits(hosts: int, most_mib: int) -> Figure:
    record = large_run(hosts)
    memory, seconds = record["guest_memory_mib"], record["wall_s"]["total"]
    return Figure(memory / most_mib, 1, f"a valid permutation of 1 MB flows in {memory} MiB and {seconds:.0f} s")


def _build_s(hosts: int, spines: int, by_default: bool = False) -> float:
    topology = {"leaves": 8, "spines": spines, "hosts_per_leaf": hosts // 8}
    shape = jobs.build(resolved(testbed.load({"topology": topology})).graph)
    with tempfile.NamedTemporaryFile() as console, debian_machine(Path(console.name)) as machine:
        machine.python("from testbed.agent.messages import Build, NicPlan, Veth")
        machine.python("from benchmarks import in_guest; network = in_guest.prepare_network('/opt/kit/programs')")
        return timed(
            lambda: machine.python(
                f"in_guest.build_by_default({shape})" if by_default else f"network.build({shape}, str)"
            )
        )
