"""docs/counters.md: a table of counters for each section of a result."""

from testbed.scenario.counters import SECTIONS

_HEAD = """\
# Counters

Look up what a counter of [result.json](results.md) means. `testbed show counters DIR` prints those of a run that are
not 0, and a scenario can test any of them:

```yaml
topology: {leaves: 2}
flows:
  - {from: h1, to: h4, bytes: 1MB}
expect:
  - {value: "ports.*.buffer_drops", is: 0}
  - {value: "queues.leaf2:h4.3.tx_bytes", min: 1000000}
```

`testbed schema --counters` makes this page from the counters' declarations.
"""
_ABOUT = {
    "flows": "`flows.NAME.COUNTER`, summed over a flow's queue pairs. Each item of `queue_pairs` has them too.",
    "ports": "`ports.NODE:PEER.COUNTER`. Every port has every counter, and so do the ports of hosts.",
    "queues": "`queues.NODE:PEER.PRIORITY.COUNTER`, for the priorities that a port used.",
    "hosts": "`hosts.HOST.COUNTER`. The NIC's come first, under mlx5's names where it has them, and then rxe's.",
}


def page() -> str:
    parts = [_HEAD]
    for section, declared in SECTIONS.items():
        rows = "".join(f"| `{each.name}` | {each.unit} | {each.meaning} |\n" for each in declared)
        parts.append(f"## `{section}`\n\n{_ABOUT[section]}\n\n| Counter | Unit | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(parts)
