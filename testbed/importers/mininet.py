"""Mininet's `Topo`. It gives nodes and links, and nothing of buffers or traffic."""

from pathlib import Path

from testbed.errors import InputError
from testbed.importers.draft import USUAL_DELAY, USUAL_RATE, Cable, Draft
from testbed.scenario.mininet import TopoReader
from testbed.scenario.mininet.expansion import recipe
from testbed.scenario.mininet.translation import translate
from testbed.scenario.values.wording import escaped


def read(path: Path | None, choice: str | None, read_topo: TopoReader) -> Draft:
    """Without a path, the choice is among Mininet's own topologies."""
    try:
        topo = translate(read_topo(recipe(choice, str(path) if path else None, Path(), named_by_user=True)))
    except ValueError as error:
        raise InputError(escaped(str(error))) from None
    draft = Draft([path or Path(str(choice))])
    names = draft.node_names([*topo.hosts, *topo.switches])
    draft.hosts, draft.switches = [names[name] for name in topo.hosts], [names[name] for name in topo.switches]
    draft.cables = [
        Cable(names[a], names[b], rate or USUAL_RATE, USUAL_DELAY if delay is None else delay, loss=loss or 0)
        for a, b, rate, delay, loss in topo.links
    ]
    draft.dropped += [f"{each}." for each in topo.left_out]
    if any(link.rate is None or link.delay is None for link in topo.links):
        draft.assumed.append("Links without `bw` are 100G, and links without `delay` take 1us.")
    if timeout := topo.timeout():
        draft.sections["nic"] = {"timeout": timeout}
        draft.assumed.append(f"`nic.timeout` is {timeout}, as the default is too short for links this slow or long.")
    draft.assumed.append("Switches are the kit's lossless ones, and route on shortest paths. Hosts do not forward.")
    return draft
