"""rxe's NAKs, timeouts and retransmissions, seen by kprobes."""

from testbed.agent.datapath import libbpf
from testbed.agent.datapath.bcc_compiler import compile_c
from testbed.agent.datapath.loaded import Datapath
from testbed.agent.messages import RxeEvent
from testbed.errors import MachineError

_KINDS = ("nak", "rnr-nak", "timeout", "retransmit")
_OFFSETS = {
    "QP_NUMBER": "rxe_qp.ibqp.qp_num",
    "QP_SOURCE": "rxe_qp.pri_av.sgid_addr",
    "QP_TIMER": "rxe_qp.retrans_timer",
    "QP_NEXT_PSN": "rxe_qp.req.psn",
    "QP_AWAITED_PSN": "rxe_qp.comp.psn",
    "PACKET_HEADER": "rxe_pkt_info.hdr",
}


class RxeTracer:
    def __init__(self, text: str, datapath: Datapath) -> None:
        self._datapath = datapath
        offsets = libbpf.module_offsets("rdma_rxe", list(_OFFSETS.values()))
        self._compiled = compile_c("trace_rxe.c", text, dict(zip(_OFFSETS, offsets, strict=True)))
        try:
            self._compiled.attach_kprobe(event="rxe_xmit_packet", fn_name="on_send")
            self._compiled.attach_kprobe(event="retransmit_timer", fn_name="on_timer")
        except Exception as error:  # BCC raises nothing narrower
            raise MachineError(f"cannot trace rxe: {error}") from None

    def take_events(self) -> list[RxeEvent]:
        timebase, origin = self._datapath.timebase, self._datapath.engine.origin
        return [
            RxeEvent(
                timebase.fabric_time(each.kernel_ns) - origin,
                _KINDS[each.kind],
                each.host_address & 0xFFFF,
                each.qpn,
                each.psn,
            )
            for each in self._compiled["events"].values()
        ]
