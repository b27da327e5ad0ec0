"""The tables from which bpf/frames.h computes and repairs ICRCs."""

import zlib
from typing import Any

_ONES = 0xFFFFFFFF  # zlib inverts before and after; these tables are for the bare polynomial


def fill_tables(tables: dict[str, Any]) -> None:
    tables["crc_of_byte"][:] = [zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)]
    table = tables["crc_of_ack_request"]
    crc = zlib.crc32(b"\x80\0\0\0", _ONES)
    for words in range(len(table)):
        table[words] = crc ^ _ONES
        crc = zlib.crc32(bytes(4), crc)
