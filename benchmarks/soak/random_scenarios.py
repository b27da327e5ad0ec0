"""Random valid scenarios, held against what must be true of any."""

import os
import shutil
from pathlib import Path

import testbed
from benchmarks.soak import drawing, laws
from benchmarks.soak.outcome import Outcome
from testbed.experiment.run import Run
from testbed.scenario.counters import OTHER_DROPS
from testbed.scenario.loading import resolved
from testbed.studies.sweep.grid import parse_seeds


def soak(folder: Path) -> Outcome:
    seeds = parse_seeds(os.environ.get("SOAK_SEEDS", str(len(drawing.plan()))))
    outcome, packets, paused, lossy = Outcome(), 0, 0, 0
    for seed in seeds:
        scenario, where = testbed.load(drawing.scenario(seed)), folder / f"seed-{seed}"
        try:
            result = Run(scenario, "guest", None, with_report=False).execute(where, overwrite=False)
        except testbed.TestbedError as error:
            outcome.note(f"seed {seed}", [str(error)])
            continue
        outcome.note(f"seed {seed}", faults := list(laws.broken(resolved(scenario), result).values()))
        packets += result["ports.*.tx_packets"]
        paused += bool(result["ports.*.paused_us"])
        lossy += any(result[f"ports.*.{kind}"] for kind in ("buffer_drops", *OTHER_DROPS))
        if not faults:
            shutil.rmtree(where)
    outcome.summary = f"{len(seeds)} scenarios and {packets:,} packet-hops; {paused} paused and {lossy} lost packets"
    return outcome
