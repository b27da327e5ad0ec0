"""Runs in the guest: loads exposed.bpf.o, and feeds it frames by BPF_PROG_RUN."""

import ctypes
import mmap
import os
import struct
from pathlib import Path

from testbed.agent.datapath import crc, libbpf
from testbed.system.btf import Layout, assign

_BPF, _PROG_RUN = {"x86_64": 321, "aarch64": 280}[os.uname().machine], 10
_CB_AT = 48  # in struct __sk_buff

loaded = libbpf.Object(Path("/tmp/exposed.bpf.o"))
loaded.load()
dcqcn = libbpf.Object(Path("/opt/kit/programs/dcqcn.plugin.o"))
dcqcn.share_map(".bss.plugins", loaded.map_property(".bss.plugins", "fd"))
assert dcqcn.load_into_program("plugin", loaded.program_fd("react"), "plugin_slot_1") is None
layout = Layout(loaded.btf())
memory = mmap.mmap(loaded.map_property(".bss", "fd"), loaded.map_property(".bss", "value_size"))
tables = {name: kind.from_buffer(memory, at) for name, (at, kind) in layout.variables().items()}
crc.fill_tables(tables)
for host in range(1, 7):  # 10.0.0.1 and so on
    tables["addresses"][host], tables["nics_by_address"][host] = 0x0A000000 + host, host
__all__ = ["assign", "run", "tables"]


def run(program, frame, *cb):
    """The program's return value, and the frame afterwards. Frames are in hex."""
    given = ctypes.create_string_buffer(bytes.fromhex(frame), len(frame) // 2)
    made = ctypes.create_string_buffer(8192)
    context = ctypes.create_string_buffer(bytes(_CB_AT) + struct.pack("5I", *cb, *[0] * (5 - len(cb))), _CB_AT + 20)
    sizes = (loaded.program_fd(program), 0, len(given), len(made))
    fields = (*sizes, *map(ctypes.addressof, (given, made)), 1, 0, len(context), 0, ctypes.addressof(context), 0)
    request = ctypes.create_string_buffer(struct.pack("4I2Q4I2Q", *fields), 64)
    libc = ctypes.CDLL(None, use_errno=True)
    assert libc.syscall(_BPF, _PROG_RUN, request, len(request)) == 0, ctypes.get_errno()
    _, value, _, length = struct.unpack_from("4I", request)
    return value, made.raw[:length].hex()
