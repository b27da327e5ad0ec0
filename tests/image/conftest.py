import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _no_snapshot_archive(monkeypatch):
    monkeypatch.setenv("TESTBED_DEBIAN_SNAPSHOTS", "none")


@pytest.fixture
def home():
    """A folder that an ordinary account can write to, with a name that troubles careless tools."""
    with tempfile.TemporaryDirectory(prefix="a user's: é ") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
