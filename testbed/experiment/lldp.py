"""LLDP frames with the DCBX TLVs of IEEE 802.1Qaz. Each priority is its own traffic class."""

import struct
from dataclasses import dataclass

_HEADER = bytes.fromhex("0180c200000e"), bytes.fromhex("88cc")
_END, _CHASSIS, _PORT, _TIME_TO_LIVE, _ORGANISATION = 0, 1, 2, 3, 127
_LOCALLY_ASSIGNED = b"\7"
_IEEE_802_1 = bytes.fromhex("0080c2")
_ETS_CONFIGURATION, _ETS_RECOMMENDATION, _PFC, _APPLICATIONS = 9, 10, 11, 12
_STRICT, _ETS = 0, 2
_BY_UDP_PORT, _BY_DSCP = 3, 5
_WILLING = 0x80
_ROCE_PORT, _ROCE_DSCP = 4791, 26


@dataclass(frozen=True)
class Advertisement:
    willing: bool
    lossless: list[int]
    weights: list[int | None]  # None for a strict priority
    priority_of: list[int]


def encode(mac: bytes, node: str, port: str, said: Advertisement) -> bytes:
    willing = _WILLING * said.willing
    ets = bytes.fromhex("01234567") + bytes(weight or 0 for weight in said.weights)
    ets += bytes(_STRICT if weight is None else _ETS for weight in said.weights)
    entries = [(said.priority_of[_ROCE_DSCP], _BY_UDP_PORT, _ROCE_PORT)]
    entries += [(priority, _BY_DSCP, dscp) for dscp, priority in enumerate(said.priority_of)]
    applications = b"".join(struct.pack("!BH", priority << 5 | by, which) for priority, by, which in entries)
    features = {
        _ETS_CONFIGURATION: bytes([willing]) + ets,
        _ETS_RECOMMENDATION: b"\0" + ets,
        _PFC: bytes([willing | 8, sum(1 << priority for priority in said.lossless)]),
        _APPLICATIONS: b"\0" + applications,
    }
    tlvs = [
        (_CHASSIS, _LOCALLY_ASSIGNED + node.encode()),
        (_PORT, _LOCALLY_ASSIGNED + port.encode()),
        (_TIME_TO_LIVE, struct.pack("!H", 120)),
        *((_ORGANISATION, _IEEE_802_1 + bytes([subtype]) + body) for subtype, body in features.items()),
        (_END, b""),
    ]
    return mac.join(_HEADER) + b"".join(struct.pack("!H", kind << 9 | len(body)) + body for kind, body in tlvs)


def decode(frame: bytes) -> Advertisement:
    """A feature that the frame leaves out reads as off, strict or priority 0."""
    features = {_PFC: bytes(2), _ETS_RECOMMENDATION: bytes(21), _APPLICATIONS: b"\0"}
    at = 14
    while at + 2 <= len(frame):
        kind, length = divmod(struct.unpack_from("!H", frame, at)[0], 1 << 9)
        body = frame[at + 2 : at + 2 + length]
        if kind == _ORGANISATION and body.startswith(_IEEE_802_1):
            features[body[3]] = body[4:]
        at += 2 + length
    flags, enabled = features[_PFC]
    ets = features[_ETS_RECOMMENDATION]
    entries = struct.iter_unpack("!BH", features[_APPLICATIONS][1:])
    by_dscp = {which: first >> 5 for first, which in entries if first & 7 == _BY_DSCP}
    return Advertisement(
        willing=bool(flags & _WILLING),
        lossless=[priority for priority in range(8) if enabled >> priority & 1],
        weights=[weight if how == _ETS else None for weight, how in zip(ets[5:13], ets[13:21], strict=True)],
        priority_of=[by_dscp.get(dscp, 0) for dscp in range(64)],
    )
