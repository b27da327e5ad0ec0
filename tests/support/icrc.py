"""The ICRC from its definition, for the framings that scapy does not cover."""

import zlib


def icrc_of(frame):
    """Of an Ethernet frame that ends with its ICRC: RoCE v2 over IPv4 or IPv6, or RoCE v1."""
    packet = bytearray(frame[14:-4])
    variant = {
        b"\x08\x00": (1, 8, 10, 11, 26, 27, 32),
        b"\x86\xdd": (1, 2, 3, 7, 46, 47, 52),
        b"\x89\x15": (1, 2, 3, 7, 44),
    }
    for place in variant[frame[12:14]]:
        packet[place] = 0xFF
    packet[0] |= 0x0F * (packet[0] >> 4 == 6)
    return zlib.crc32(b"\xff" * 8 + packet).to_bytes(4, "little")
