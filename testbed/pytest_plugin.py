"""The `fabric` and `run_scenario` fixtures. pytest loads this everywhere, so it imports nothing until they are used."""

import re
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest

import testbed

# For each run of a test: its folder, and a way to get its findings.
_RUNS = pytest.StashKey[list[tuple[Path, Callable[[], list[dict[str, Any]]]]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fabric", "RoCE testbed")
    group.addoption("--fabric-engine", choices=("auto", "guest", "native"), default="auto", help="default: auto")
    group.addoption("--fabric-runs", metavar="DIR", help="keep run folders here, not in pytest's temporary folder")
    group.addoption("--fabric-skip-missing", action="store_true", help="skip, and do not fail, if there is no engine")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "fabric(scenario, seed=None, changes=None): the `fabric` fixture's scenario")


@pytest.fixture
def fabric_scenario() -> Any:
    """The scenario of tests that have no `fabric` mark. Override it, or parametrize it."""
    return {"topology": {"leaves": 2, "spines": 1, "hosts_per_leaf": 3}}


@pytest.fixture
def fabric(request: pytest.FixtureRequest, fabric_scenario: Any) -> Iterator["testbed.Fabric"]:
    """A clean testbed.Fabric for this test alone."""
    mark = request.node.get_closest_marker("fabric")
    with _plain_failures(request):
        scenario = _load(request, *(mark and mark.args) or [fabric_scenario], **(mark.kwargs if mark else {}))
        opened = testbed.Fabric(scenario, _new_folder(request), engine=request.config.getoption("fabric_engine"))
    with opened:
        request.node.stash.setdefault(_RUNS, []).append((opened.folder, lambda: opened.counters().data["findings"]))
        yield opened
    if (opened.folder / "result.json").exists() and (reasons := testbed.Result(opened.folder).data["invalid_because"]):
        pytest.fail("\n".join([f"the run in {opened.folder} is not valid:", *reasons]), pytrace=False)


@pytest.fixture
def run_scenario(request: pytest.FixtureRequest) -> Callable[..., "testbed.Result"]:
    """Runs a whole scenario as `testbed run` does, and fails the test unless it passes. Takes `seed` and `changes`."""

    def run(source: Any, **options: Any) -> "testbed.Result":
        with _plain_failures(request):
            engine = request.config.getoption("fabric_engine")
            result = testbed.run(_load(request, source, **options), _new_folder(request), engine=engine)
        request.node.stash.setdefault(_RUNS, []).append((result.folder, lambda: result.data["findings"]))
        if result.problems:
            pytest.fail("\n".join(result.problems), pytrace=False)
        return result

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    for folder, findings in item.stash.get(_RUNS, []) if report.failed else []:
        lines = []
        with suppress(testbed.TestbedError):  # the fabric has closed, or broken down
            lines = [f"{each['kind']}: {each['text']}" for each in findings()]
        section = ("Fabric findings", "\n".join([*lines, f"The run is in {folder}"]))
        # A section that is part of the failure itself reaches JUnit files too.
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection(*section)  # type: ignore[union-attr]
        else:
            report.sections.append(section)
    return report


def _load(request: pytest.FixtureRequest, source: Any, seed: int | None = None, changes: Any = None) -> Any:
    """Files are found beside the test, or else as the command would find them."""
    from testbed.scenario.loading import load_beside

    if isinstance(source, testbed.Scenario):
        if seed is not None or changes:
            raise testbed.InputError("a loaded scenario is final. Give the seed and the changes to testbed.load")
        return source
    beside = request.path.parent
    is_beside = isinstance(source, str | Path) and (beside / source).is_file()
    return load_beside(beside, beside / source if is_beside else source, seed, changes)


def _new_folder(request: pytest.FixtureRequest) -> Path:
    """A run folder that no earlier run and no other pytest worker has used."""
    wanted = request.config.getoption("fabric_runs")
    parent = request.config.invocation_params.dir / wanted if wanted else request.getfixturevalue("tmp_path")
    parent.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w.-]+", "_", request.node.name)[:100]
    folder = Path(tempfile.mkdtemp(prefix=f"{stem}-", dir=parent))
    folder.chmod(0o755)
    request.node.user_properties.append(("fabric_run", str(folder)))
    return folder


@contextmanager
def _plain_failures(request: pytest.FixtureRequest) -> Iterator[None]:
    """Turn the kit's errors into test failures without a traceback, as their messages are complete."""
    from testbed.engines.choice import choose

    try:
        yield
        return
    except testbed.TestbedError as error:
        message, may_be_missing = str(error), isinstance(error, testbed.MachineError)
    # An engine that is there and breaks down is never a reason to skip.
    if may_be_missing and choose(request.config.getoption("fabric_engine")).obstacles():
        if request.config.getoption("fabric_skip_missing"):
            pytest.skip(message)
        message += "\n--fabric-skip-missing skips these tests on such a machine."
    pytest.fail(message, pytrace=False)
