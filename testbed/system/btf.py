"""Makes ctypes types from a BPF object's type information (BTF), so that only the C headers define struct layouts."""

import ctypes
import struct
from dataclasses import dataclass
from typing import Any

_INT, _POINTER, _ARRAY, _STRUCT, _UNION, _ENUM = 1, 2, 3, 4, 5, 6
_PROTOTYPE, _VARIABLE, _SECTION, _DECLARATION_TAG, _ENUM64 = 13, 14, 15, 17, 19
_FIXED_WORDS = {_INT: 1, _ARRAY: 3, _VARIABLE: 1, _DECLARATION_TAG: 1}
_WORDS_PER_ITEM = {_STRUCT: 3, _UNION: 3, _ENUM: 2, _PROTOTYPE: 2, _SECTION: 3, _ENUM64: 3}
_UNSIGNED = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}
_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


@dataclass(frozen=True)
class _Type:
    name: str
    kind: int
    size_or_type: int
    words: tuple[int, ...]

    def items(self) -> list[tuple[int, ...]]:
        step = _WORDS_PER_ITEM[self.kind]
        return [self.words[start : start + step] for start in range(0, len(self.words), step)]


class Layout:
    def __init__(self, btf: bytes) -> None:
        header_size, types_at, types_size, names_at, names_size = struct.unpack_from("=4x5I", btf)
        self._names = btf[header_size + names_at :][:names_size]
        self._types = [_Type("void", 0, 0, ())]
        self._made: dict[int, Any] = {}
        at = header_size + types_at
        while at < header_size + types_at + types_size:
            name, info, size_or_type = struct.unpack_from("=3I", btf, at)
            kind = info >> 24 & 0x1F
            count = _FIXED_WORDS.get(kind, 0) + _WORDS_PER_ITEM.get(kind, 0) * (info & 0xFFFF)
            words = struct.unpack_from(f"={count}I", btf, at + 12)
            self._types.append(_Type(self._name(name), kind, size_or_type, words))
            at += 12 + 4 * count
        enums = [each for each in self._types if each.kind == _ENUM]
        self.constants = {self._name(name): value for enum in enums for name, value in enum.items()}

    def struct(self, name: str) -> Any:
        return self._ctype(self._find(_STRUCT, name))

    def offsets(self, name: str) -> dict[str, int]:
        """Of a struct's members, in bytes."""
        return {self._name(at): bits % 2**24 // 8 for at, _, bits in self._types[self._find(_STRUCT, name)].items()}

    def variables(self, name: str = ".bss") -> dict[str, tuple[int, Any]]:
        """The offset and the type of each global variable in a section."""
        section = self._types[self._find(_SECTION, name)]
        return {self._types[number].name: (at, self._ctype(number)) for number, at, _ in section.items()}

    def _find(self, kind: int, name: str) -> int:
        return next(n for n, each in enumerate(self._types) if (each.kind, each.name) == (kind, name))

    def _name(self, at: int) -> str:
        return self._names[at : self._names.index(b"\0", at)].decode()

    def _ctype(self, number: int) -> Any:
        if number not in self._made:
            self._made[number] = self._make(self._types[number])
        return self._made[number]

    def _make(self, described: _Type) -> Any:
        if described.kind in (_INT, _ENUM):
            return _UNSIGNED[described.size_or_type]
        if described.kind == _ARRAY:
            return self._ctype(described.words[0]) * described.words[2]
        if described.kind not in (_STRUCT, _UNION):
            return self._ctype(described.size_or_type)  # a variable, a typedef or a qualifier
        fields = [(self._name(name) or f"_{at}", self._ctype(kind)) for name, kind, at in described.items()]
        anonymous = [name for name, _ in fields if name.startswith("_")]
        # Without slots, a misspelt field would be set on the Python object and never reach the kernel.
        body = {"__slots__": (), "_anonymous_": anonymous, "_fields_": fields}
        base = ctypes.Structure if described.kind == _STRUCT else ctypes.Union
        made = type(described.name, (base,), body)
        assert ctypes.sizeof(made) == described.size_or_type, described.name
        return made


def members_of(kind: Any, *names: str) -> struct.Struct:
    """Reads these members of a struct all at once, which ctypes is slow at. Name them in their order.

    One that is a struct itself comes as bytes.
    """
    codes, end = "=", 0
    for name in names:
        member, member_kind = getattr(kind, name), dict(kind._fields_)[name]
        is_number = member_kind in _UNSIGNED.values()
        codes += f"{member.offset - end}x" + (_CODES[member.size] if is_number else f"{member.size}s")
        end = member.offset + member.size
    return struct.Struct(codes)


def assign(target: Any, **values: Any) -> None:
    for name, value in values.items():
        setattr(target, name, value)


def as_dict(counters: Any) -> dict[str, int]:
    return {name: getattr(counters, name) for name, _ in counters._fields_}
