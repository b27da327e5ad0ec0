"""The switch buffers of HPCC and its relatives, whose rules are compiled in and differ from program to program.

Each program takes headroom and reserves out of BUFFER_SIZE, and pauses a port at a share, alpha, of the rest that is
free. A scenario's `buffer` is that rest, so it depends on the switch's ports.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from testbed.importers.draft import Cable, Draft
from testbed.importers.hpcc_config import CONWEAVE, HPCC, NS3_DATACENTER, NS3_RDMA, Config
from testbed.scenario.values import units
from testbed.scenario.values.clock import SECOND
from testbed.scenario.values.units import SIZE
from testbed.scenario.values.wording import first_few

CELL = 1030  # ns3-rdma's unit of buffer
_CONWEAVE_FRAME, _CONWEAVE_BYTES_PER_PORT = 1048, 375_000


class _Rules(NamedTuple):
    alpha: float
    reserve: int  # of each port and priority
    resume_offset: int | None
    set_aside: Callable[[int], int]  # for each port, from the bytes that its cable holds one way


_RULES = {
    HPCC: _Rules(1 / 8, 4096, 3072, lambda in_cable: 3 * in_cable + 4096),
    CONWEAVE: _Rules(1 / 16, 2 * _CONWEAVE_FRAME, 1, lambda in_cable: 2 * in_cable + (2 + 8) * _CONWEAVE_FRAME),
    NS3_DATACENTER: _Rules(1 / 8, 0, None, lambda in_cable: 8 * 3 * in_cable),
    NS3_RDMA: _Rules(16, 2 * CELL, 256, lambda _: 0),
}


def apply(config: Config, priorities: list[int], draft: Draft) -> dict[int, dict[str, Any]]:
    """Sets each switch's buffer and reserves. Returns the `pfc` thresholds of a port, by its rate."""
    program = config.program or HPCC
    rules, rates = _RULES[program], {cable.rate for cable in draft.cables}
    _set_buffers(config, program, draft)
    if not config.number("USE_DYNAMIC_PFC_THRESHOLD", 1):
        if program == NS3_RDMA:
            draft.assumed.append("The static PFC thresholds are those compiled into ns3-rdma.")
            return {rate: {"xoff": SIZE.exact(20 * CELL), "xon": SIZE.exact(18 * CELL)} for rate in rates}
        draft.dropped.append(f"USE_DYNAMIC_PFC_THRESHOLD 0: {program}'s thresholds are always dynamic.")
    if rules.reserve:
        draft.sections["switch"]["classes"] = {each: {"reserve": SIZE.exact(rules.reserve)} for each in priorities}
    alphas = dict.fromkeys(rates, rules.alpha)
    note = f"The files look like {program}'s, whose switches pause at alpha {units.ratio(rules.alpha)}"
    if program == HPCC:
        nic_rate = next((cable.rate for host in draft.hosts[:1] for cable in draft.cables if host in cable[:2]), 1)
        alphas = {rate: rules.alpha * 2 ** min(3, max(0, math.ceil(math.log2(rate / nic_rate)))) for rate in rates}
        note += ", doubled for each doubling of a port's rate over the NICs'"
    draft.assumed.append(f"{note}. A fork may have changed that in its code.")
    if program == NS3_DATACENTER:
        draft.assumed.append(
            "The rules are those of ns3-datacenter's PowerTCP programs. Its programs can take the congestion control, "
            "and some the buffer and alpha, from their command line, which an import does not see."
        )
    resume = {"resume_offset": SIZE.exact(rules.resume_offset)} if rules.resume_offset else {}
    return {rate: {"alpha": units.ratio(alpha), **resume} for rate, alpha in alphas.items()}


def _set_buffers(config: Config, program: str, draft: Draft) -> None:
    if program == NS3_RDMA:
        draft.sections["switch"]["buffer"] = SIZE.exact(4000 * CELL)
        draft.assumed.append(
            "The buffer is the ingress pool compiled into ns3-rdma. Headroom is the kit's automatic one."
        )
        return
    given = round(config.number("BUFFER_SIZE", 0 if program == CONWEAVE else 16, most=950) * 2**20)
    cables_of: dict[str, list[Cable]] = defaultdict(list)
    for cable in draft.cables:
        cables_of[cable.a].append(cable)
        cables_of[cable.b].append(cable)
    overdrawn = []
    for switch in filter(cables_of.__contains__, draft.switches):
        cables = cables_of[switch]
        total = given or (_CONWEAVE_BYTES_PER_PORT * len(cables) if program == CONWEAVE else 0)
        shared = total - sum(_RULES[program].set_aside(each.rate * each.delay // (8 * SECOND)) for each in cables)
        if shared <= 0:
            overdrawn.append(switch)
        draft.node_settings[switch] = {"buffer": SIZE.exact(shared if shared > 0 else total)}
    draft.assumed.append(
        f"A switch's `buffer` is what is left of BUFFER_SIZE after {program} has set aside headroom and reserves for "
        "its ports. The headroom itself is the kit's automatic one."
    )
    if overdrawn:
        draft.warnings.append(
            f"{program} sets aside more than all of BUFFER_SIZE on some switches, where its unsigned subtraction wraps "
            f"round. Here they share the whole BUFFER_SIZE, so they may pause sooner: {first_few(overdrawn)}."
        )
