"""The kernel's RDMA netlink, for the caller's namespace. The numbers are those of <rdma/rdma_netlink.h>."""

import sys

from testbed.agent.fabric.netlink_socket import ACK, DUMP, Attributes, NetlinkSocket, pack, unpack

_NETLINK_RDMA, _DEVICE_COMMANDS = 20, 5 << 10
_GET, _NEWLINK, _GET_CHARDEV, _STAT_GET = 1, 3, 15, 17
_DEV_INDEX, _DEV_NAME, _PORT_INDEX, _NDEV_NAME, _LINK_TYPE = 1, 2, 3, 51, 65
_CHARDEV_TYPE, _CHARDEV_NAME = 69, 70
_COUNTERS, _COUNTER_NAME, _COUNTER_VALUE = 80, 82, 83


class RdmaNetlink(NetlinkSocket):
    """Raises OSError."""

    def __init__(self) -> None:
        super().__init__(_NETLINK_RDMA)

    def add_link(self, device: str, kind: str, interface: str) -> None:
        self._ask(_NEWLINK, ACK, {_DEV_NAME: device, _LINK_TYPE: kind, _NDEV_NAME: interface})

    def index_of(self, device: str) -> bytes | None:
        """None if this namespace has no such device."""
        return next((each[_DEV_INDEX] for each in self._ask(_GET, DUMP, {}) if _text(each[_DEV_NAME]) == device), None)

    def verbs_node(self, index: bytes) -> str:
        """The name of the device's file in /dev/infiniband."""
        (reply,) = self._ask(_GET_CHARDEV, ACK, {_DEV_INDEX: index, _CHARDEV_TYPE: "uverbs"})
        return _text(reply[_CHARDEV_NAME])

    def counters(self, index: bytes) -> dict[str, int]:
        (reply,) = self._ask(_STAT_GET, ACK, {_DEV_INDEX: index, _PORT_INDEX: 1})
        entries = (dict(unpack(entry)) for _, entry in unpack(reply[_COUNTERS]))
        return {_text(each[_COUNTER_NAME]): int.from_bytes(each[_COUNTER_VALUE], sys.byteorder) for each in entries}

    def _ask(self, command: int, flags: int, attributes: Attributes) -> list[dict[int, bytes]]:
        return [dict(unpack(reply)) for reply in self.ask(_DEVICE_COMMANDS | command, flags, pack(attributes))]


def _text(value: bytes) -> str:
    return value.rstrip(b"\0").decode()
