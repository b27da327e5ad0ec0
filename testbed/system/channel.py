"""Typed messages between two of the kit's processes, and their form on the wire.

A message travels as JSON, followed by the contents of its `bytes` values. Decoding builds only `Message` classes and
runs no code, so the sender need not be trusted.
"""

import json
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from testbed.errors import InputError, MachineError, TestbedError

if sys.version_info >= (3, 11):  # the agent imports no more than it must
    from typing import Self, dataclass_transform
else:
    from typing_extensions import Self, dataclass_transform

Reply = TypeVar("Reply")
Server = TypeVar("Server")

_SIZE = struct.Struct("<Q")
_KIND = "\0"  # the key that names a message's class. No user's text can be this key


@dataclass_transform()
class Message:
    """Every subclass is a dataclass. A field holds JSON's own types, bytes, or other messages."""

    kinds: ClassVar[dict[str, type["Message"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        assert cls.__name__ not in Message.kinds
        Message.kinds[cls.__name__] = dataclass(cls)


class Request(Message, Generic[Reply]):
    """A message that is answered with a `Reply`, or with a `Failure`."""

    _handler: ClassVar[Any]

    @classmethod
    def handler(cls, method: Callable[[Server, Self], Reply]) -> Callable[[Server, Self], Reply]:
        """Marks the method that answers this request. mypy checks it against the request and the reply."""
        cls._handler = method
        return method

    def answer(self, server: object) -> "Reply | Failure":
        try:
            reply: Reply = type(self)._handler(server, self)
        except TestbedError as error:
            return Failure(str(error), error.exit_status)
        return reply


class Update(Message):
    """How far a long request has got, for the user. Any number may come before the reply."""

    text: str


class Failure(Message):
    text: str
    exit_status: int

    def as_error(self, machine_advice: str = "") -> TestbedError:
        if self.exit_status == InputError.exit_status:
            return InputError(self.text)
        return MachineError(self.text + machine_advice)


def encode(content: object) -> bytes:
    blobs: list[bytes] = []

    def as_json(value: Message | bytes) -> dict[str, Any]:
        if isinstance(value, Message):
            return {_KIND: type(value).__name__, **vars(value)}
        blobs.append(value)
        return {_KIND: "bytes", "size": len(value)}

    text = json.dumps(content, default=as_json).encode()
    return b"".join([_SIZE.pack(len(text)), text, *blobs])


def decode(read_exactly: Callable[[int], bytes]) -> Any:
    def from_json(fields: dict[str, Any]) -> object:
        kind = fields.pop(_KIND, None)
        if kind is None:
            return fields
        return read_exactly(fields["size"]) if kind == "bytes" else Message.kinds[kind](**fields)

    (size,) = _SIZE.unpack(read_exactly(_SIZE.size))
    return json.loads(read_exactly(size), object_hook=from_json)
