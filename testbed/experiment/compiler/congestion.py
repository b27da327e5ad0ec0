"""The settings of a NIC's congestion control, as the data path holds them."""

from typing import Any

from testbed.scenario.devices.dcqcn import Dcqcn
from testbed.scenario.devices.nic import Nic
from testbed.system.btf import assign

DCQCN_ONE = 1 << 30  # as in bpf/congestion/dcqcn.h
_TIMES_AND_COUNTS = ("alpha_period", "increase_period", "byte_counter", "fast_steps", "cut_period", "cnp_interval")
_FLAGS = ("hyper_grows", "cap_target", "release", "cnp_per_port")
_SHARES = ("g", "initial_alpha")
_RATES = ("additive_step", "hyper_step", "min_rate")


def fill_nic(row: Any, nic: Nic, constants: dict[str, int]) -> None:
    row.congestion_control = constants[f"CONGESTION_{nic.congestion_control.replace('window', 'none')}"]
    assign(row.congestion.dcqcn, **dcqcn_settings(nic.dcqcn))


def dcqcn_settings(dcqcn: Dcqcn) -> dict[str, int]:
    return {
        **{name: round(getattr(dcqcn, name) * DCQCN_ONE) for name in _SHARES},
        **{name: getattr(dcqcn, name) for name in _TIMES_AND_COUNTS + _FLAGS},
        **{name: getattr(dcqcn, name) // 1000 for name in _RATES},
    }
