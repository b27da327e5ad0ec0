"""The pages, in real Chromium."""

import json
import shutil
import struct
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright
from pytest import approx

from tests.support.processes import wait_for
from tests.support.scenarios import command, fabric, flow, released_copy

pytestmark = pytest.mark.xdist_group("chromium")
PLOTS = ["rates", "queues", "buffers", "pauses", "limits", "alphas", "psns", "drops", "completions"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def opened(browser):
    """Opens a page offline. It must ask for nothing, and raise no error."""
    context, troubles = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(90_000)

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(("http", "ws")) and troubles.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-state]")
        return page

    yield open_page
    context.close()
    assert troubles == []


def traces(page, plot):
    found = page.eval_on_selector(f"#{plot} .canvas", "canvas => canvas.data ?? []")
    return {trace.get("name"): trace for trace in found}


def area(trace):
    return sum(y * (after - x) for x, after, y in zip(trace["x"], trace["x"][1:], trace["y"], strict=False))


def paused_ports(page):
    fills = page.eval_on_selector_all(
        "polygon", "all => all.map(each => [each.dataset.port, each.getAttribute('fill')])"
    )
    return {port for port, fill in fills if fill == "#d7191c"}


def test_a_deadlock_forms_under_the_slider(run, opened):
    result = run("deadlock-ring")
    page = opened(result.folder / "report.html")
    (deadlock,) = (each for each in result.data["findings"] if each["kind"] == "deadlock")
    assert deadlock["text"] in page.inner_text("main section >> nth=0")
    assert page.eval_on_selector_all(".cycle", "all => all.map(each => each.dataset.cycle)") == deadlock["ports"]
    page.fill("#slider", "0")
    assert paused_ports(page) == set()
    page.click("#whole")
    page.wait_for_selector("#whole:disabled")
    page.fill("#slider", "1000")
    assert paused_ports(page) == {*deadlock["ports"], "h1:s1", "h2:s2", "h3:s3"}
    assert page.inner_text("#now") == f"{result['duration_us']:,.0f} µs"


def test_plots_agree_with_the_counters_and_zoom_together(run, opened):
    result = run("victim-flow")
    page = opened(result.folder / "report.html")
    page.select_option("#smoothing", index=0)
    wait_for(lambda: 0 in traces(page, "rates")["victim"]["y"])
    for each in result.data["flows"]:
        assert area(traces(page, "rates")[each["name"]]) * 1000 / 8 == approx(each["bytes"], rel=0.02)
    assert max(traces(page, "queues")["leaf2:h4"]["y"]) == approx(
        result["ports.leaf2:h4.peak_queue_bytes"] / 1e3, abs=0.1
    )
    assert traces(page, "queues")["Kmax 100 KB"]["y"] == [100, 100]
    (heat,) = traces(page, "pauses").values()
    for port, shares in zip(heat["y"], heat["z"], strict=True):
        assert area({"x": heat["x"], "y": shares}) / 100 == approx(result[f"ports.{port}.paused_us"], rel=0.01)
    assert traces(page, "completions")["victim-flow"]["x"][1:] == sorted(f["fct_us"] for f in result.data["flows"])

    page.locator("#rates .canvas").scroll_into_view_if_needed()
    box = page.locator("#rates .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_selector("#whole:enabled")
    for plot in ("rates", "pauses", "psns"):
        shown = page.eval_on_selector(f"#{plot} .canvas", "canvas => canvas.layout.xaxis.range")
        assert shown == approx([result["duration_us"] / 4, result["duration_us"] / 2], rel=0.02)

    page.click(".locate >> nth=0")
    wait_for(lambda: list(traces(page, "psns")) == ["victim"])


def test_saw_teeth_dcqcn_and_exports(run, opened):
    result = run("random-loss")
    page = opened(result.folder / "report.html")
    psns = traces(page, "psns")["a"]["y"]
    teeth = [before - after + 1 for before, after in pairwise(psns) if after < before]
    assert sum(teeth) == result["flows.a.retransmitted_packets"] > 0
    assert traces(page, "drops")["leaf2:h4"]["y"][-1] == result["ports.leaf2:h4.injected_drops"]
    assert set(traces(page, "limits")["a"]["y"]) == {100}  # nothing was marked
    for figure, words in (("psns", "PSN against time"), ("fabric", "spine1")):
        saved = {}
        for kind in ("svg", "png"):
            with page.expect_download() as download:
                page.click(f"#{figure} [data-format={kind}]")
            saved[kind] = download.value.path().read_bytes()
        assert words in "".join(ElementTree.fromstring(saved["svg"]).itertext())
        assert saved["png"].startswith(b"\x89PNG") and struct.unpack(">I", saved["png"][16:20])[0] >= 1800


def test_names_stay_text(run, opened, tmp_path):
    name = 'a<img src=x onerror=alert(1)></script><b>%{x}&amp;"'
    result = run(fabric(flow(size="100KB", name=name), description=f"{name} {{{{ 7 * 7 }}}}"))
    page = opened(result.folder / "report.html")
    assert page.inner_text(".lead") == f"{name} {{{{ 7 * 7 }}}}"
    assert page.text_content("#rates .legendtext") == name
    assert page.locator("main img, main td b").count() == 0
    odd = shutil.copytree(result.folder, tmp_path / "<img src=y>")
    assert command("compare", odd, released_copy(tmp_path), "-o", tmp_path / "both.html").returncode == 0
    page = opened(tmp_path / "both.html")
    assert page.inner_text("h1") == "<img src=y> against format-1"
    assert page.locator("main img").count() == 0
    assert area(traces(page, "goodput")["format-1"]) * 1000 / 8 == approx(800_000, rel=0.05)


def test_a_run_of_the_first_release_has_a_report(opened, tmp_path):
    folder = released_copy(tmp_path)
    assert command("report", folder).returncode == 0
    page = opened(folder / "report.html")
    assert [plot for plot in PLOTS if traces(page, plot)] == ["rates", "queues", "pauses", "completions"]
    assert json.loads((folder / "result.json").read_text())["findings"][0]["text"] in page.inner_text("#findings")
