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
