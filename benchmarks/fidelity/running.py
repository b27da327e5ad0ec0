"""Each case on each engine. A run that the folder already holds is not made again."""

import base64
import io
import json
import os
import tarfile
from pathlib import Path
from typing import Any

import testbed
from benchmarks.fidelity.cases import CASES, Case
from testbed import Result
from tests.support.machine import Machine, debian_machine

Column = dict[str, list[Result]]  # by the names of the cases
_NATIVE_DEADLINE_S, _NATIVE_TRIES = 3600, 4


def in_guest(folder: Path) -> Column:
    column: Column = {}
    for case in CASES:
        for seed in case.seeds:
            if not (target := _target(folder, case, seed)).joinpath("result.json").exists():
                testbed.run(testbed.load(case.scenario, seed=seed), target, engine="guest", overwrite=True)
            column.setdefault(case.name, []).append(Result(target))
    return column


def natively(folder: Path) -> Column:
    """On two emulated CPUs that follow the wall clock. A seed takes minutes, so the first without a timeout does."""
    os.environ["TESTBED_DEADLINE"] = str(_NATIVE_DEADLINE_S)
    folder.mkdir(parents=True, exist_ok=True)
    column: Column = {}
    with debian_machine(folder / "console.log", real_time_cpus=2) as machine:
        for case in (case for case in CASES if not case.is_large):
            for seed in case.seeds:
                target = _target(folder, case, seed)
                _run_until_valid(machine, case.scenario | {"seed": seed}, target)
                column.setdefault(case.name, []).append(result := Result(target))
                if not any(flow["timeouts"] for flow in result.data["flows"]):
                    break
    return column


def _run_until_valid(machine: Machine, scenario: dict[str, Any], target: Path) -> None:
    """Emulated CPUs on a busy machine may fall behind. Then a run says so, and is slowed further, as it advises."""
    for _ in range(_NATIVE_TRIES):
        if (target / "result.json").exists():
            if (earlier := Result(target))["valid"]:
                return
            scenario = scenario | {"slowdown": 2 * earlier["slowdown"]}
        machine.check("cat >case.json", json.dumps(scenario))
        machine.check("python3 -m testbed run case.json -o run --force; test $? -le 1")
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(machine.check("tar -cC run . | base64")))) as packed:
            packed.extractall(target, filter="data")


def _target(folder: Path, case: Case, seed: int) -> Path:
    print(f"{folder.name}: {case.title}, seed {seed}", flush=True)
    return folder / f"{case.name}-{seed}"
