"""A user's own tc program as a fault on one link."""

import ctypes
from typing import Any

from testbed.agent.datapath import libbpf
from testbed.agent.datapath.bcc_compiler import compile_c, explained
from testbed.system.btf import Layout

_MOST_MAP_ENTRIES = 10_000

# BCC can call only static functions. Declared so here, the user's need not be.
_PROLOGUE = """struct __sk_buff;
static inline __attribute__((always_inline)) int fault(struct __sk_buff *skb);
#line 1
"""
# The verdict goes into the frame's metadata (bpf/core/metadata.h) and takes effect at the frame's arrival time.
# A frame that simply vanished here would be missed by the qdisc, and by the count of drops.
_WRAPPER = """
#line 1 "<the kit's call of int fault(struct __sk_buff *skb)>"
static inline __attribute__((always_inline)) u64 testbed_digest(struct __sk_buff *skb) {
    u64 digest = skb->len;
    #pragma nounroll
    for (u32 at = 0; at < 4400 /* the longest frame */ && at < skb->len; at += 64) {
        u64 words[8] = {};
        volatile u32 last = skb->len - at > 64 ? 63 : skb->len - at - 1;
        bpf_skb_load_bytes(skb, at, words, (last & 63) + 1);
        #pragma unroll
        for (int i = 0; i < 8; i++)
            digest = (digest ^ digest >> 32 ^ words[i]) * 0x9e3779b97f4a7c15;
    }
    return digest;
}
int testbed_entry(struct __sk_buff *skb) {
    u32 metadata[5] = {skb->cb[0], skb->cb[1], skb->cb[2], skb->cb[3], skb->cb[4]};
    int is_ip = skb->protocol == __constant_htons(0x0800) || skb->protocol == __constant_htons(0x86dd);
    if (!(metadata[2] >> 24 & TESTBED_HIT) || !is_ip)
        return -1;
    u64 before = testbed_digest(skb);
    int verdict = fault(skb);
    int changed = testbed_digest(skb) != before;
    metadata[2] = (metadata[2] & ~(TESTBED_HIT << 24)) |
        (verdict == 2 ? TESTBED_DROP : changed ? TESTBED_HIT : 0) << 24;
    #pragma unroll
    for (int i = 0; i < 5; i++)
        ((volatile u32 *)skb->cb)[i] = metadata[i];
    return -1;
}
"""


class UserProgram:
    def __init__(self, name: str, text: str, layout: Layout, receiving_ifindex: int) -> None:
        defines = {"TESTBED_DROP": layout.constants["USER_DROP"], "TESTBED_HIT": layout.constants["USER_HIT"]}
        self._compiled = compile_c(name, _PROLOGUE + text + _WRAPPER, defines)
        function = explained(
            lambda: self._compiled.load_func("testbed_entry", self._compiled.SCHED_CLS),
            name,
            "was refused by the kernel's verifier",
        )
        libbpf.attach_ingress(function.fd, receiving_ifindex)

    def maps(self) -> dict[str, Any]:
        from bcc.libbcc import lib
        from bcc.table import Array, HashTable, PerCpuArray

        # BCC's Python has no list of a program's maps, and does not declare the calls that give one.
        lib.bpf_table_name.restype = ctypes.c_char_p
        module = ctypes.c_void_p(self._compiled.module)
        names = [lib.bpf_table_name(module, ctypes.c_size_t(n)).decode() for n in range(lib.bpf_num_tables(module))]
        tables = {name: self._compiled[name] for name in names}
        return {
            name: _contents(table)
            for name, table in tables.items()
            if isinstance(table, Array | HashTable | PerCpuArray)
        }


def _contents(table: Any) -> dict[str, Any]:
    contents = {}
    for key in table.keys():  # noqa: SIM118 - not a dict
        plain = _plain(key)
        contents[",".join(map(str, plain.values())) if isinstance(plain, dict) else str(plain)] = _plain(table[key])
        if len(contents) == _MOST_MAP_ENTRIES:
            break
    return contents


def _plain(value: Any) -> Any:
    if isinstance(value, ctypes.Structure | ctypes.Union):
        return {field[0]: _plain(getattr(value, field[0])) for field in value._fields_ if field[0][:2] != "__"}
    value = getattr(value, "value", value)
    if isinstance(value, ctypes.Array):
        return [_plain(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value
