"""Messages between the orchestrator and the agent: JSON objects whose top-level values may be bytes."""

import json
import struct
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]

_SIZE = struct.Struct("<Q")


def encode(message: Message) -> bytes:
    blobs = {key: value for key, value in message.items() if isinstance(value, bytes)}
    plain = {key: value for key, value in message.items() if key not in blobs}
    text = json.dumps([plain, {key: len(blob) for key, blob in blobs.items()}]).encode()
    return b"".join([_SIZE.pack(len(text)), text, *blobs.values()])


def decode(read_exactly: Callable[[int], bytes]) -> Message:
    (size,) = _SIZE.unpack(read_exactly(_SIZE.size))
    plain, blob_sizes = json.loads(read_exactly(size))
    return {**plain, **{key: read_exactly(size) for key, size in blob_sizes.items()}}
