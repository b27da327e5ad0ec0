"""The bake-off's measures, against curves and fabrics whose answers are known."""

import bisect
import json
import math
import shutil
import statistics

import pytest
from playwright.sync_api import sync_playwright
from pytest import approx

import testbed
from testbed import InputError
from testbed.studies.bakeoff import curves, entrants, standard
from testbed.studies.bakeoff.contest import Contest
from tests.studies.support import finished
from tests.support.scenarios import command


def delivery(rate_at, start=0, end=2000):
    return curves.Delivery([(time + 10, 10, rate_at(time + 5)) for time in range(start, end, 10)])


@pytest.mark.parametrize(("shares", "index"), [([3, 3, 3], 1), ([5, 0, 0, 0], 0.25), ([1, 3], 0.8), ([0, 0], None)])
def test_jains_index(shares, index):
    assert curves.jain(shares) == index


def test_a_rate_counts_the_gaps_between_samples():
    flow = curves.Delivery([(10, 10, 80), (50, 20, 40)])
    assert [flow.rate(*span) for span in ((0, 5), (10, 30), (5, 40), (0, 100))] == approx([80, 0, 800 / 35, 16])


@pytest.mark.parametrize("constant", [100, 300])
def test_rates_that_close_in_exponentially_converge_when_the_formula_says(constant):
    """A window's mean error is e^(-t/c) c (1 - e^(-w/c)) / w of the share."""
    flows = [delivery(lambda time, sign=sign: 50 + sign * 50 * math.exp(-time / constant)) for sign in (1, -1)]
    expected = constant * math.log(constant * (1 - math.exp(-100 / constant)) / 100 / 0.2)
    assert curves.Step(0, 2000, flows).convergence(100) == approx(expected, abs=5)


@pytest.mark.parametrize("rate_at", [lambda _: 35, lambda time: 50 + 40 * math.sin(math.pi * (time - 1950) / 250)])
def test_equal_rates_that_waste_the_link_or_swing_have_not_converged(rate_at):
    assert curves.Step(0, 2000, [delivery(rate_at)] * 2).convergence(100) is None


def test_steps_are_cut_where_flows_start_and_end():
    transfers = [curves.Transfer(start, end, None) for start, end in ((0, 2000), (500, 1000), (500, 1010))]
    found = [(step.start, step.end, len(step.flows)) for step in curves.steps(transfers)]
    assert found == [(0, 500, 1), (500, 1000, 3), (1010, 2000, 1)]


def test_a_level_holds_until_its_next_sample():
    assert curves.mean_level([(10, 6), (20, 2), (200, 9)], 100) == (10 * 6 + 80 * 2) / 100


def test_every_bundled_control_fits_every_case():
    everyone = entrants.parse([])
    contest = Contest(everyone, standard.choose([]), {}, [1], "guest")
    assert len({trial.name for trial in contest.trials}) == 7 * len(everyone) >= 70


def test_algorithms_are_names_files_and_pairs(cli, tmp_path):
    cli("new", "congestion-control", "mine")
    cli("new", "load-balancer", "spread")
    names = ["./mine.c+spread.c", "{name: hpcc, eta: 0.9}+conweave", "reps", "nscc+drill", "{file: mine.c, cut: 0.3}"]
    everyone = entrants.parse(names)
    assert [list(each.settings) for each in everyone] == [
        ["nic.congestion_control", "nic.load_balancer", "nic.recovery"],
        ["nic.congestion_control", "switch.routing"],
        ["nic.load_balancer", "nic.recovery"],
        ["nic.congestion_control", "switch.routing", "nic.recovery"],
        ["nic.congestion_control"],
    ]

    def folders():
        return [trial.name for trial in Contest(everyone, standard.choose(["incast"]), {}, [1], "guest").trials]

    before = folders()
    (tmp_path / "mine.c").write_text((tmp_path / "mine.c").read_text().replace("1.5 * bdp", "bdp"))
    assert [old == new for old, new in zip(before, folders(), strict=True)] == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("dcqnc", "^dcqnc: .*Did you mean 'dcqcn'"),
        ("./mine.c", "^./mine.c: No such file"),
        ("hpcc+swift", "Put a space between"),
        ("reps+conweave", "^reps.conweave: ConWeave keeps packets in order"),
        ("{name:", "not valid YAML"),
        ("--only incats", "Did you mean 'incast'"),
        ("dcqcn --set nic.congestion_control=none", "chooses this itself"),
        ("dcqcn --set switch.buffer=4M", "--set switch.buffer: .* does not say bytes"),
        ("--seeds 1000", "the limit is 5,000"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(cli, tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        cli("bakeoff", *options.split())
    assert list(tmp_path.iterdir()) == []


def bake(folder, *options):
    done = command("bakeoff", *options, "--jobs=1", "--json", "-o", folder)
    assert done.returncode == 0, done.stderr
    return {tuple(run["settings"].values()): run["measures"] for run in json.loads(done.stdout)["runs"]}


FRAME_KB, FRAME_US = 4.154, 0.33424


STAIRCASE = ["none", "--only=staircase", "--set=nic.max_in_flight=32", "--set=nic.ack_every=1"]


@pytest.fixture(scope="module")
def staircase(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bakeoff")
    return folder, bake(folder, *STAIRCASE)["staircase", "none"]


def test_fixed_windows_give_the_staircase_its_known_figures(staircase):
    """The path holds 14 packets. With 32 each, n flows share the link evenly at once, and queue the rest."""
    _, figures = staircase
    flows_at_once = (0.3 * 1 + 2 + 3 + 4 + 3 + 2 + 0.97 * 1) / 6.27
    assert (figures["fairness"], figures["utilisation_percent"]) == approx((1, 100), rel=0.005)
    assert (figures["converge_us"] < 20, figures["unconverged_steps"], figures["pause_frames"]) == (True, 0, 0)
    assert figures["mean_queue_kb"] == approx((32 * flows_at_once - 14) * FRAME_KB, rel=0.03)


def test_the_page_is_made_again_without_a_run_and_plots_offline(staircase):
    folder, figures = staircase
    before = finished(folder)
    assert (bake(folder, *STAIRCASE)["staircase", "none"], finished(folder)) == (figures, before)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_context(offline=True).new_page()
        page.goto((folder / "bakeoff.html").as_uri())
        assert page.wait_for_selector("body[data-state]", timeout=180_000).get_attribute("data-state") == "ready"
        lines = page.evaluate("document.querySelector('#rates-0 .canvas').data")
        assert f"{figures['mean_queue_kb']:.0f}" in page.text_content("#scoreboard table")
    for time, rates in ((800, [49, 49, 0, 0]), (2800, [24.5] * 4), (5800, [98, 0, 0, 0])):
        assert [line["y"][bisect.bisect(line["x"], time)] for line in lines] == approx(rates, rel=0.15)


def test_small_windows_give_the_other_cases_their_known_figures(tmp_path):
    """With 4 packets in flight, a flow sends 4 packets in each round trip."""
    windows = ["--set=nic.max_in_flight=4", "--set=nic.ack_every=1"]
    figures = bake(tmp_path, "none", "--only=incast,round-trips,parking-lot,poisson-30", *windows)
    for case, long_us, short_us in (("round-trips", 23.68, 4.68), ("parking-lot", 9.37, 7.02)):
        used = 4 * FRAME_US * (1 / long_us + 1 / short_us)
        assert figures[case, "none"]["long_share_percent"] == approx(100 * short_us / (long_us + short_us), rel=0.03)
        assert figures[case, "none"]["utilisation_percent"] == approx(100 * used, rel=0.03)
    assert figures["incast", "none"]["mean_queue_kb"] == approx((32 * 4 - 14) * FRAME_KB, rel=0.03)
    assert figures["incast", "none"]["utilisation_percent"] == approx(100, abs=0.5)
    (run,), large = tmp_path.glob("runs/poisson*"), []
    for flow in testbed.Result(run).data["flows"]:
        packets, is_on_one_leaf = math.ceil(flow["bytes"] / 4096), (flow["from"] < "h5") == (flow["to"] < "h5")
        round_trip = 4.68 if is_on_one_leaf else 9.37
        if flow["bytes"] > 100_000:
            large.append(math.ceil(packets / 4) * round_trip / (round_trip + (packets - 1) * FRAME_US))
    # That is for a flow by itself. Other flows add a little queueing to each round trip.
    assert 1 <= figures["poisson-30", "none"]["slowdown_large_p50"] / statistics.median(large) < 1.1
    assert figures["poisson-30", "none"]["slowdown_small_p50"] == approx(1, abs=0.1)
