"""The page of `testbed compare`."""

from typing import Any

from testbed.results import headline, stored
from testbed.results.comparison import Comparison
from testbed.results.report import page
from testbed.results.report.run_page import completions
from testbed.results.report.timeline import Timeline
from testbed.results.result import Result

_FRAMES, _MOST_ROWS = 400, 200


def render(results: list[Result], compared: Comparison) -> str:
    runs = [{"name": name} | _drawn(result) for name, result in zip(compared.runs, results, strict=True)]
    with stored.trusting(*(result.folder for result in results)):
        findings = [headline.leading_findings(result.data) for result in results]
        return page.render("compare.html", runs, compared=compared, findings=findings, most_rows=_MOST_ROWS)


def _drawn(result: Result) -> dict[str, Any]:
    with stored.trusting(result.folder):
        timeline = Timeline(result.folder, result.data["duration_us"], _FRAMES)
        ports, zeros = timeline.ports().values(), [0] * (len(timeline.edges) - 1)

        def across_ports(track: str) -> list[tuple[float, ...]]:
            return list(zip(zeros, *(port[track] for port in ports if track in port), strict=True))

        return {
            "edges": timeline.edges,
            "usual_frame": timeline.usual_frame,
            "goodput": timeline.total_goodput(),
            "queue": [max(frame) for frame in across_ports("queue")],
            "paused": [round(sum(frame) / 100, 2) for frame in across_ports("paused")],
            "drops": [sum(frame) for frame in across_ports("drops")],
            "completions": completions(result.data),
        }
