"""Reads and writes flattened device trees, which tell an arm64 kernel what its machine has."""

import io
import struct
from typing import Union

Node = dict[str, Union[bytes, "Node"]]  # properties and children, by name

_HEADER = struct.Struct(">10I")
_MAGIC, _VERSION, _OLDEST_READER = 0xD00DFEED, 17, 16
_BEGIN_NODE, _END_NODE, _PROPERTY, _END = 1, 2, 3, 9
_NO_RESERVED_MEMORY = bytes(16)


def parse(blob: bytes) -> Node:
    """The root node."""
    _, _, nodes_at, names_at, *_ = _HEADER.unpack_from(blob)
    stream = io.BytesIO(blob)
    stream.seek(nodes_at)

    def take(size: int) -> bytes:
        return stream.read(size + -size % 4)[:size]

    def text_at(start: int) -> str:
        return blob[start : blob.index(b"\0", start)].decode()

    def contents() -> Node:
        node: Node = {}
        while (token := int.from_bytes(take(4), "big")) not in (_END_NODE, _END):
            if token == _BEGIN_NODE:
                take(len(name := text_at(stream.tell())) + 1)
                node[name] = contents()
            elif token == _PROPERTY:
                size, name_at = struct.unpack(">II", take(8))
                node[text_at(names_at + name_at)] = take(size)
        return node

    root = contents()[""]
    assert isinstance(root, dict)
    return root


def flatten(root: Node) -> bytes:
    nodes, names = bytearray(), bytearray()

    def put(*words: int, data: bytes = b"") -> None:
        nodes.extend(struct.pack(f">{len(words)}I", *words) + data + bytes(-len(data) % 4))

    def put_node(name: str, node: Node) -> None:
        put(_BEGIN_NODE, data=name.encode() + b"\0")
        for key, value in sorted(node.items(), key=lambda item: isinstance(item[1], dict)):  # properties come first
            if isinstance(value, dict):
                put_node(key, value)
            else:
                put(_PROPERTY, len(value), len(names), data=value)
                names.extend(key.encode() + b"\0")
        put(_END_NODE)

    put_node("", root)
    put(_END)
    nodes_at = _HEADER.size + len(_NO_RESERVED_MEMORY)
    names_at = nodes_at + len(nodes)
    places = (names_at + len(names), nodes_at, names_at, _HEADER.size)
    header = _HEADER.pack(_MAGIC, *places, _VERSION, _OLDEST_READER, 0, len(names), len(nodes))
    return header + _NO_RESERVED_MEMORY + nodes + names
