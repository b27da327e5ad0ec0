"""A hint points at the mistake that the student made, and an answer that is right counts in any of its forms."""

import pytest

from testbed.labs import answers, tasks
from testbed.labs import lab as labs
from tests.labs.student import answer, edit, solve


def marked(folder, name, question, given, **others):
    solve(name, folder)
    answer(folder, **{question: given}, **others)
    (point,) = [each for each in answers.mark(labs.named(name, None), folder).points if each.subject == question]
    return point


@pytest.mark.parametrize(
    ("name", "question", "given", "hint"),
    [
        ("02-tcp", "tcp_read", "4300000", "the question asks for MB"),
        ("02-tcp", "rdma_read", "4.3", "the receiver's rchar in runs/rdma"),  # TCP's figure, and no mistake of units
        ("03-loss", "tail_time", "1.23", "the question asks for us"),
        ("04-incast", "on_the_cable", "125000", "the question asks for KB"),
        ("04-incast", "on_the_cable", "0.125", "the question asks for KB"),
        ("04-incast", "on_the_cable", "1000", "rate is in bits"),
        ("04-incast", "on_the_cable", "1000000", "rate is in bits"),
        ("04-incast", "on_the_cable", "62.5", "crosses the cable twice"),
        ("04-incast", "on_the_cable", "300", "Multiply the link's rate"),
        ("05-victim", "root", "h4:leaf2", "h4's end of the cable"),
        ("05-victim", "root", "spine1:leaf2", "is never paused"),
        ("06-dcqcn", "peak_queue", "498,000", "the question asks for KB"),
        ("06-dcqcn", "marker", "h4:leaf2", "h4's end of the cable"),
        ("08-deadlock", "ring_length", "5", "its first port twice"),
        ("08-deadlock", "ring_length", "2", "Count the ports"),
        ("09-ecmp", "no_collision", "0.094", "the question asks for %"),
        ("09-ecmp", "no_collision", "90.6", "do share a spine"),
        ("11-designs", "report_floor", "21", "rate is in bits"),
        ("11-designs", "report_floor", "24", "Seven senders"),
    ],
)
def test_a_wrong_answer_gets_the_hint_for_its_mistake(tmp_path, name, question, given, hint):
    point = marked(tmp_path, name, question, given)
    assert (point.ok, hint in point.hint) == (False, True), point.hint


def test_a_number_may_be_copied_from_a_table_with_its_comma(tmp_path):
    assert marked(tmp_path, "03-loss", "tail_time", "1,231.0").ok


@pytest.mark.parametrize(("fault", "either_order"), [("slow-link", True), ("silent-loss", False)])
def test_a_link_has_no_direction_but_a_port_has(tmp_path, fault, either_order):
    cases = labs.named("12", None).cases()
    seeds = [seed for seed, case in enumerate(cases) if case.answers["fault"].is_ == fault]
    assert len(seeds) >= 8
    for seed in seeds:
        planted = cases[seed].set
        ends = planted["topology.unequal"][0]["between"] if either_order else planted["faults"][0]["port"].split(":")
        places = (":".join(ends), ":".join(reversed(ends)), f"{ends[0]}:h1")
        points = [marked(tmp_path, "12-on-call", "place", place, seed=seed, fault=fault) for place in places]
        assert [point.ok for point in points] == [True, either_order, False]
        assert [point.hint for point in points] == ["", "", ""]  # a hint would confirm half of the diagnosis


def test_a_marker_that_forgets_the_checksum_is_told_only_that(tmp_path):
    """Resent packets would be marked too, and the goals that count marks would then blame the student's counting."""
    solve("10-ebpf", tmp_path)
    edit(tmp_path / "marker.c", "bpf_l3_csum_replace", "// ")
    lab = labs.named("10", None)
    verdict = tasks.check(lab, lab.definition.tasks[0], tmp_path, tasks.runner(tmp_path / "runs", "guest"))
    (failed,) = [point for point in verdict.points if not point.ok]
    assert "checksum" in failed.hint
