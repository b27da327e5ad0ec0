"""The `nic.dcqcn` section, and its presets."""

from typing import Annotated, Any

from pydantic import model_validator

from testbed.scenario.values.fields import (
    AS_RATE,
    AS_RATIO,
    AS_TIME,
    Period,
    Rate,
    Section,
    Size,
    Time,
    between,
    one_of,
    share,
    whole,
)
from testbed.scenario.values.units import RATE, TIME

_DCQCN_TABLE = {
    "preset": ("paper", "mlx5", "hpcc"),
    "g": ("1/256", "5/1024", "1/256"),
    "initial_alpha": (1, "1023/1024", 1),
    "alpha_period": ("55us", "1us", "1us"),
    "increase_period": ("55us", "300us", "900us"),
    "byte_counter": ("10MB", 32767 * 64, 0),
    "fast_steps": (5, 1, 1),
    "additive_step": ("40M", "5M", "50M"),
    "hyper_step": ("200M", "50M", "100M"),
    "hyper_grows": (True, False, False),
    "cap_target": (False, False, True),
    "release": (False, True, False),
    "min_rate": ("100M", "1M", "100M"),
    "cut_period": (0, "4us", "4us"),
    "cnp_interval": ("50us", "4us", 0),
    "cnp_per_port": (False, True, False),
}
DCQCN_PRESETS = {
    str(column[0]): dict(zip(_DCQCN_TABLE, column, strict=True)) for column in zip(*_DCQCN_TABLE.values(), strict=True)
}


class Dcqcn(Section):
    preset: Annotated[str, one_of(*DCQCN_PRESETS)]
    """[Values for all the other keys](transports.md#dcqcn). Its name alone may stand for this section. Default:
    mlx5."""
    g: Annotated[float, share("1/65536", "1"), AS_RATIO]
    """The weight of news in alpha, the estimate of congestion."""
    initial_alpha: Annotated[float, share("1/65536", "1"), AS_RATIO]
    """Alpha at the first CNP. A cut takes alpha / 2 of the rate."""
    alpha_period: Period
    """How often alpha is updated."""
    increase_period: Annotated[int, between(TIME, "1us", "60s"), AS_TIME]
    """The timer that raises the rate."""
    byte_counter: Size
    """The bytes sent that also raise it. 0 is no byte counter."""
    fast_steps: Annotated[int, whole(0, 1000)]
    """The raises that only return towards the target rate, before the target itself rises."""
    additive_step: Annotated[int, between(RATE, "0", "1600G"), AS_RATE]
    """What a raise then adds to the target."""
    hyper_step: Annotated[int, between(RATE, "0", "1600G"), AS_RATE]
    """What it adds once both the timer and the byte counter are past `fast_steps`."""
    hyper_grows: bool
    """Whether `hyper_step` is multiplied by how far both are past `fast_steps`. They then also run twice as fast."""
    cap_target: bool
    """Whether the target stops at the link's rate. The rate itself always does."""
    release: bool
    """Whether a queue pair that is back at the link's rate starts afresh, from `initial_alpha`."""
    min_rate: Rate
    """No cut goes below it."""
    cut_period: Time
    """The rate is cut at most this often. 0 cuts on every CNP."""
    cnp_interval: Time
    """A receiver sends a queue pair at most one CNP in this time."""
    cnp_per_port: bool
    """Whether all the queue pairs of a receiving port share that one CNP."""

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, given: Any) -> Any:
        given = {"preset": given} if isinstance(given, str) else {} if given is None else given
        if not isinstance(given, dict):
            raise ValueError("it must be a preset's name or a mapping. `congestion_control` switches DCQCN on or off")
        preset = str(given.get("preset", "mlx5")).lower()
        return DCQCN_PRESETS.get(preset, DCQCN_PRESETS["mlx5"]) | given
