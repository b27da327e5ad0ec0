"""Whole designs in one word. Each is laid under the scenario's own `switch` and `nic`."""

from typing import Any

_TRIMMING_SWITCH = {"pfc": False, "trim": "120KB", "ecn": {"kmin": "24KB", "kmax": "96KB", "pmax": "100%"}}
_WINDOWED_NIC = {"recovery": "selective", "congestion_control": "window"}

PROFILES: dict[str, dict[str, dict[str, Any]]] = {
    "lossless": {},
    "lossy": {"switch": {"pfc": False}},
    "spectrum-x-like": {"switch": {"routing": "adaptive"}, "nic": {"recovery": "selective"}},
    "mrc-like": {"switch": _TRIMMING_SWITCH, "nic": _WINDOWED_NIC | {"paths": 32}},
    "uec-like": {"switch": _TRIMMING_SWITCH | {"routing": "spray"}, "nic": _WINDOWED_NIC},
    "infiniband-like": {"switch": {"credits": True, "ecn": False}, "nic": {"congestion_control": "none"}},
}


def overlay(base: Any, change: Any, key: object = None) -> Any:
    """`change` laid over `base`, key by key. A DSCP map, or the name of a DCQCN preset, replaces the whole."""
    if key == "dcqcn" and isinstance(change, str):
        return change
    if key == "dscp_map" or not isinstance(base, dict):
        return change
    if change is True:  # on, as it already is
        return base
    if not isinstance(change, dict):
        return change
    return base | {name: overlay(base.get(name), value, name) for name, value in change.items()}
