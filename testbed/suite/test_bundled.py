"""Every bundled scenario meets its own `expect` list."""

from collections.abc import Callable

import pytest

from testbed import Result
from testbed.scenario.loading import bundled


@pytest.mark.parametrize("name", bundled())
def test_scenario(run_scenario: Callable[[str], Result], name: str) -> None:
    assert run_scenario(name).data["expect"]
