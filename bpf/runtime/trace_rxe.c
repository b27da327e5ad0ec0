/*
 * For BCC: records rxe's NAKs, timeouts and retransmissions from inside rxe. Its headers are private, so
 * the loader defines the offsets from the module's BTF.
 */
#include <uapi/linux/ptrace.h>

enum kind { NAK, RNR_NAK, TIMEOUT, RETRANSMIT };

struct event {
	u64 kernel_ns, kind, host_address, qpn, psn;
};

BPF_QUEUE(events, struct event, 65536);
BPF_HASH(last_psns, u64, u32, 16384);

static int psn_distance(u32 a, u32 b)
{
	return (int)((a - b) << 8) >> 8;
}

static void emit(u64 qp, u64 kind, u32 psn)
{
	struct event event = { bpf_ktime_get_ns(), kind, 0, 0, psn };
	u32 address = 0, qpn = 0;

	bpf_probe_read_kernel(&address, 4, (void *)(qp + QP_SOURCE + 4)); /* sockaddr_in.sin_addr */
	bpf_probe_read_kernel(&qpn, 4, (void *)(qp + QP_NUMBER));
	event.host_address = __builtin_bswap32(address);
	event.qpn = qpn;
	events.push(&event, 0);
}

/* rxe_xmit_packet(qp, pkt, skb) */
int on_send(struct pt_regs *ctx)
{
	u64 qp = PT_REGS_PARM1(ctx), packet = PT_REGS_PARM2(ctx), header = 0;
	u8 bytes[16] = {}; /* the BTH, and the AETH of an ACK */

	bpf_probe_read_kernel(&header, 8, (void *)(packet + PACKET_HEADER));
	bpf_probe_read_kernel(bytes, sizeof(bytes), (void *)header);
	u32 psn = bytes[9] << 16 | bytes[10] << 8 | bytes[11];
	u8 opcode = bytes[0], syndrome = bytes[12] >> 5;

	if (opcode == 0x11 && syndrome)
		emit(qp, syndrome == 1 ? RNR_NAK : NAK, psn);
	if (opcode >= 0x20 || (opcode >= 0x0d && opcode <= 0x12))
		return 0;
	u32 before = psn - 1, *last = last_psns.lookup_or_try_init(&qp, &before);

	if (!last)
		return 0;
	if (psn_distance(psn, *last) <= 0)
		emit(qp, RETRANSMIT, psn);
	*last = psn;
	return 0;
}

/* retransmit_timer(timer), which also fires when nothing is waiting for an ACK. */
int on_timer(struct pt_regs *ctx)
{
	u64 qp = PT_REGS_PARM1(ctx) - QP_TIMER;
	u32 next = 0, awaited = 0;

	bpf_probe_read_kernel(&next, 4, (void *)(qp + QP_NEXT_PSN));
	bpf_probe_read_kernel(&awaited, 4, (void *)(qp + QP_AWAITED_PSN));
	if (psn_distance(next, awaited) > 0)
		emit(qp, TIMEOUT, awaited);
	return 0;
}
