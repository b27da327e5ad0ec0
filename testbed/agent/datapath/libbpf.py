"""The few calls into libbpf that the data path needs."""

import ctypes
import functools
import os
import struct
from ctypes import c_char_p, c_int, c_void_p
from pathlib import Path
from typing import Any

from testbed.errors import MachineError

_TCX_INGRESS = 46
_BEFORE_OTHERS = 1 << 3
_LOG_BYTES = 1 << 16  # of a longer log, the kernel keeps the end
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "bpf_object__open_file": (c_void_p, c_char_p, c_void_p),
    "bpf_object__open_mem": (c_void_p, c_char_p, ctypes.c_size_t, c_void_p),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__btf": (c_void_p, c_void_p),
    "bpf_object__find_map_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_object__find_program_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_map__fd": (c_int, c_void_p),
    "bpf_map__max_entries": (c_int, c_void_p),
    "bpf_map__value_size": (c_int, c_void_p),
    "bpf_map__set_max_entries": (c_int, c_void_p, ctypes.c_uint32),
    "bpf_map__set_value_size": (c_int, c_void_p, ctypes.c_uint32),
    "bpf_map__initial_value": (c_void_p, c_void_p, c_void_p),
    "bpf_map__attach_struct_ops": (c_void_p, c_void_p),
    "bpf_map_update_elem": (c_int, c_int, c_char_p, c_char_p, ctypes.c_uint64),
    "bpf_map_delete_elem": (c_int, c_int, c_char_p),
    "bpf_program__attach": (c_void_p, c_void_p),
    "bpf_program__set_attach_target": (c_int, c_void_p, c_int, c_char_p),
    "bpf_map__reuse_fd": (c_int, c_void_p, c_int),
    "bpf_program__set_log_buf": (c_int, c_void_p, c_void_p, ctypes.c_size_t),
    "bpf_program__fd": (c_int, c_void_p),
    "bpf_link_create": (c_int, c_int, c_int, c_int, c_char_p),
    "btf__raw_data": (c_void_p, c_void_p, c_void_p),
    "btf__load_vmlinux_btf": (c_void_p,),
    "btf__load_module_btf": (c_void_p, c_char_p, c_void_p),
    "btf__find_by_name_kind": (c_int, c_void_p, c_char_p, c_int),
    "btf__type_by_id": (c_void_p, c_void_p, c_int),
    "btf__name_by_offset": (c_char_p, c_void_p, c_int),
}


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libbpf.so.1", use_errno=True)
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def call(name: str, *arguments: Any) -> Any:
    result = getattr(_library(), name)(*arguments)
    if result is None or (_SIGNATURES[name][0] is c_int and result < 0):
        raise MachineError(f"libbpf's {name} failed: {os.strerror(ctypes.get_errno())}")
    return result


def attach_ingress(program_fd: int, ifindex: int) -> int:
    """Attach a tc program ahead of any others, for as long as the returned descriptor is open."""
    options = struct.pack("=QI4x", 16, _BEFORE_OTHERS)
    return int(call("bpf_link_create", program_fd, ifindex, _TCX_INGRESS, options))


def module_offsets(module: str, paths: list[str]) -> list[int]:
    """Byte offsets of members of a kernel module's structs, each given as "struct.member.member"."""
    btf = call("btf__load_module_btf", module.encode(), call("btf__load_vmlinux_btf"))
    offsets = []
    for path in paths:
        name, *members = path.encode().split(b".")
        kind, total = call("btf__find_by_name_kind", btf, name, 4), 0
        for member in members:
            address = call("btf__type_by_id", btf, kind)
            count = struct.unpack("=3I", ctypes.string_at(address, 12))[1] & 0xFFFF
            fields = struct.iter_unpack("=3I", ctypes.string_at(address + 12, 12 * count))
            named = {call("btf__name_by_offset", btf, at): (inner, bits) for at, inner, bits in fields}
            if member not in named:
                raise MachineError(f"this kernel's {module} has no {path}")
            kind, bits = named[member]
            total += (bits & 0xFFFFFF) // 8
        offsets.append(total)
    return offsets


class Object:
    def __init__(self, source: Path | bytes) -> None:
        self._source = source  # libbpf reads it until the object is loaded
        if isinstance(source, Path):
            self._object = call("bpf_object__open_file", bytes(source), None)
        else:
            self._object = call("bpf_object__open_mem", source, len(source), None)

    def load(self) -> None:
        call("bpf_object__load", self._object)

    def begin_with(self, name: str, content: bytes) -> None:
        """Set the first bytes of a map, before it is loaded."""
        start = call("bpf_map__initial_value", self._map(name), ctypes.byref(ctypes.c_size_t()))
        ctypes.memmove(start, content, len(content))

    def resize(self, name: str, which: str, size: int) -> None:
        """Before the map is loaded. `which` is max_entries or value_size."""
        call(f"bpf_map__set_{which}", self._map(name), size)

    def load_qdisc(self, qdisc_map: str, qdisc_name: str) -> None:
        self.begin_with(qdisc_map, struct.pack("16s", qdisc_name.encode()))
        self.load()
        call("bpf_map__attach_struct_ops", self._map(qdisc_map))

    def share_map(self, name: str, fd: int) -> None:
        """Use another object's map in the place of this one's own."""
        call("bpf_map__reuse_fd", self._map(name), fd)

    def load_into_program(self, program: str, target_fd: int, function: str) -> str | None:
        """Load the object, and attach a program to a function of another. Returns why not, if it is refused."""
        log = ctypes.create_string_buffer(_LOG_BYTES)
        call("bpf_program__set_attach_target", self._program(program), target_fd, function.encode())
        call("bpf_program__set_log_buf", self._program(program), log, len(log))
        try:
            self.load()
        except MachineError as error:
            return log.value.decode(errors="replace") or str(error)
        self.attach_to_function(program)
        return None

    def btf(self) -> bytes:
        size = ctypes.c_uint32()
        address = call("btf__raw_data", call("bpf_object__btf", self._object), ctypes.byref(size))
        return ctypes.string_at(address, size.value)

    def map_property(self, name: str, which: str) -> int:
        """`which` is fd, max_entries or value_size."""
        return int(call(f"bpf_map__{which}", self._map(name)))

    def program_fd(self, name: str) -> int:
        return int(call("bpf_program__fd", self._program(name)))

    def attach_to_function(self, name: str) -> None:
        """Attach a program to the kernel function that its section names, until this process ends."""
        call("bpf_program__attach", self._program(name))

    def _program(self, name: str) -> int:
        return int(call("bpf_object__find_program_by_name", self._object, name.encode()))

    def _map(self, name: str) -> int:
        return int(call("bpf_object__find_map_by_name", self._object, name.encode()))
