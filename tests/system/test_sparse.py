import os

import pytest

from testbed.system import seals, sparse

MIB = 1 << 20
PIECES = {5: b"first", MIB - 2: b"across a page", 40 * MIB: b"\1" * 3 * MIB, 64 * MIB + 9: b"last"}


@pytest.fixture
def holed(tmp_path):
    """With zeros that were written, and zeros that were not."""
    (tmp_path / "entry").mkdir()
    with (path := tmp_path / "entry" / "memory").open("wb") as file:
        file.write(bytes(8 * MIB))
        for offset, piece in PIECES.items():
            os.pwrite(file.fileno(), piece, offset)
        file.truncate(80 * MIB + 100)
    return path


def test_a_copy_has_the_same_bytes_and_takes_no_room_for_zeros(holed, tmp_path):
    with holed.open("rb") as source, (tmp_path / "copy").open("w+b") as target:
        sparse.copy(source.fileno(), target.fileno())
    assert (tmp_path / "copy").read_bytes() == holed.read_bytes()
    assert 3 * MIB < (tmp_path / "copy").stat().st_blocks * 512 < 4 * MIB < holed.stat().st_blocks * 512


def test_a_seal_survives_a_copy_that_fills_the_holes(holed):
    seals.make(holed.parent)
    holed.write_bytes(holed.read_bytes())
    assert seals.is_intact(holed.parent, read_all=True)


@pytest.mark.parametrize(
    "changes",
    [{20 * MIB: b"\1"}, {80 * MIB + 99: b"\1"}, {5: bytes(5)}, {5: bytes(5), 4096 + 5: b"first"}],
    ids=["in a hole", "at the end", "cleared", "moved"],
)
def test_a_seal_notices_damage_among_zeros(holed, changes):
    seals.make(holed.parent)
    with holed.open("r+b") as file:
        for offset, piece in changes.items():
            os.pwrite(file.fileno(), piece, offset)
    assert not seals.is_intact(holed.parent, read_all=True)
