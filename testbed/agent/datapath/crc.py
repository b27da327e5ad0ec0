"""The tables from which bpf/core/icrc.h computes and repairs ICRCs."""

import zlib
from typing import Any

_ONES = 0xFFFFFFFF  # zlib inverts before and after; these tables are for the plain polynomial
_POLYNOMIAL_ONE = 1 << 31


def fill_tables(tables: dict[str, Any]) -> None:
    tables["crc_of_byte"][:] = [zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)]
    table = tables["crc_of_zero_words"]
    crc = _POLYNOMIAL_ONE ^ _ONES
    for words in range(len(table)):
        table[words] = crc ^ _ONES
        crc = zlib.crc32(bytes(4), crc)
