"""Settings that could have no effect, because the mechanism that they tune is off. A scenario may not have any."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from testbed.scenario.devices.nic import Nic
from testbed.scenario.devices.overrides import Devices
from testbed.scenario.devices.switch import PRIORITIES, NicPort, Switch, SwitchPort
from testbed.scenario.document import Document
from testbed.scenario.values.fields import Place, Problem


class Unused(Problem):
    """`cause` is the key that switches the mechanism off."""

    def __init__(self, place: Place, cause: str, why: str) -> None:
        super().__init__(place, f"this has no effect {why}. Leave it out, or change `{cause}`")
        self.cause, self.why = cause, why


@dataclass(frozen=True)
class _Rule:
    keys: tuple[str, ...]
    cause: str
    why: str


def check_unused(document: Document, devices: Devices, is_excused: Callable[[Unused], bool]) -> None:
    """Raises Unused. An excused setting goes back to its default. One that has its default is never refused."""
    if document.topology.spines == 0:
        for key in ("oversubscription", "uplink_rate"):
            if getattr(document.topology, key) is not None:
                _refuse_unless(is_excused, Unused(("topology", key), "spines", "on a fabric without spines"))
                setattr(document.topology, key, None)
    nodes: dict[str, NicPort] = {**devices.nics, **devices.switches}
    for section, usual, names in (("switch", document.switch, devices.switches), ("nic", devices.nic, devices.nics)):
        # Each place that has settings of its own, with the place that it inherits from.
        settings: dict[Place, NicPort] = {(section,): usual}
        parents: dict[Place, Place] = {}
        for name in sorted(document.overrides, key=lambda name: ":" in name):
            if (node := name.partition(":")[0]) in names:
                parents["overrides", name] = ("overrides", node) if ("overrides", node) in settings else (section,)
                settings["overrides", name] = nodes.get(name) or devices.ports[name]
        unused = {
            place: {key: rule for rule in _rules(each, document.switch) for key in rule.keys}
            for place, each in settings.items()
        }
        for place, parent in parents.items():  # a setting also acts through those that inherit it
            for above in {parent, (section,)}:
                unused[above] = {
                    key: rule for key, rule in unused[above].items() if _is_idle(key, settings[place], unused[place])
                }
        written = {place: each.model_copy(deep=True) for place, each in settings.items()}
        defaults = type(usual).model_validate({})
        for place, rules in unused.items():
            for key, rule in rules.items():
                if _get(written[place], key) in (None, _get(defaults, key)):
                    continue
                if place not in parents or _get(written[place], key) != _get(written[parents[place]], key):
                    _refuse_unless(is_excused, Unused((*place, *_steps(key)), rule.cause, rule.why))
                _reset(settings[place], key, defaults)


def _rules(settings: NicPort, switch: Switch) -> Iterator[_Rule]:
    """Those that apply to these settings."""
    thresholds = ("pfc.xoff", "pfc.xon", "pfc.alpha", "pfc.resume_offset", "pfc.headroom", "pfc.quanta")
    if switch.credits:
        yield _Rule(thresholds, "credits", "where credits take the place of pauses")
    if isinstance(settings, SwitchPort) and not settings.lossless:
        yield _Rule((*thresholds, "watchdog"), "pfc", "without a lossless priority")
    if switch.credits or (settings.pfc and settings.pfc.xoff):
        alphas = tuple(f"classes.{priority}.alpha" for priority in PRIORITIES if priority in settings.lossless)
        yield _Rule(alphas, "credits" if switch.credits else "pfc", "on a lossless priority whose threshold is static")
    if isinstance(settings, Switch) and settings.routing != "flowlet":
        yield _Rule(("flowlet_gap",), "routing", "unless routing is by flowlets")
    if isinstance(settings, Nic):
        if settings.congestion_control != "dcqcn":
            yield _Rule(("dcqcn",), "congestion_control", "unless the congestion control is `dcqcn`")
        if settings.congestion_control != "window":
            yield _Rule(("window",), "congestion_control", "unless the congestion control is `window`")
        if settings.recovery != "selective":
            yield _Rule(("reorder_buffer", "reorder_window"), "recovery", "under go-back-N")


def _is_idle(key: str, settings: NicPort, unused: dict[str, _Rule]) -> bool:
    return key in unused or _get(settings, key) is None


def _refuse_unless(is_excused: Callable[[Unused], bool], problem: Unused) -> None:
    if not is_excused(problem):
        raise problem


def _steps(key: str) -> Place:
    return tuple(int(step) if step.isdecimal() else step for step in key.split(".") if step)


def _get(settings: Any, key: str) -> Any:
    for step in _steps(key):
        settings = getattr(settings, step, None) if isinstance(step, str) else settings[step]
    return settings


def _reset(settings: NicPort, key: str, defaults: NicPort) -> None:
    holder, _, name = key.rpartition(".")
    setattr(_get(settings, holder), name, _get(defaults, key))
    if key == "pfc.xoff":  # the other thresholds must still agree with it
        for other in ("pfc.xon", "pfc.alpha"):
            if hasattr(settings.pfc, other.removeprefix("pfc.")):
                _reset(settings, other, defaults)
