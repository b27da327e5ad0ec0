/* The few kernel types and functions that the data path uses, and its own small helpers. libbpf fits the offsets of
 * the types to the running kernel. */
#pragma once
#include <stdbool.h>
#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

struct sock {
	void *sk_user_data;
} __attribute__((preserve_access_index));

struct ib_qp_attr {
	enum ib_qp_state { IB_QPS_RESET, IB_QPS_ERR = 6 } qp_state;
} __attribute__((preserve_access_index));

struct ib_qp {
	struct ib_device *device;
	u32 qp_num;
} __attribute__((preserve_access_index));

struct rxe_qp {
	struct rxe_req_info {
		u32 psn;
		int wait_for_rnr_timer;
	} req;
	struct rxe_comp_info {
		u32 psn;
	} comp;
	struct timer_list {
		u32 flags;
	} retrans_timer;
} __attribute__((preserve_access_index));

struct sk_buff {
	struct sock *sk;
	char cb[48];
	unsigned int len;
} __attribute__((preserve_access_index));

struct Qdisc {
	u32 limit;
};

struct bpf_sk_buff_ptr {
	struct sk_buff *skb;
};

struct Qdisc_ops {
	char id[16];
	int (*enqueue)(void);
	void *(*dequeue)(void);
	int (*init)(void);
	void (*reset)(void);
	void (*destroy)(void);
};

void bpf_kfree_skb(struct sk_buff *skb) __ksym;
void bpf_qdisc_skb_drop(struct sk_buff *skb, struct bpf_sk_buff_ptr *to_free) __ksym;
void bpf_qdisc_watchdog_schedule(struct Qdisc *sch, u64 expire, u64 delta_ns) __ksym;
void *bpf_cast_to_kern_ctx(void *context) __ksym;
int bpf_dynptr_from_skb(struct __sk_buff *skb, u64 flags, struct bpf_dynptr *view) __ksym;

/* The guest's own modules have these short cuts (testbed/engines/guest/kernel). Other kernels do not. */
void guest_run_qdisc_in(struct Qdisc *sch, u64 delay_ns) __ksym __weak;
void guest_forget_qdisc(void) __ksym __weak;
void guest_fill_icrc(struct __sk_buff *skb, u32 only_if_seen_at_ifindex) __ksym __weak;
void guest_orphan(struct __sk_buff *skb) __ksym __weak;
void guest_report(u64 device, u32 qpn, u32 flags, u64 psn_and_sent, u64 at_ns) __ksym __weak;

/* Where the 20 bytes that tc programs call cb[] start in the qdisc's view of sk_buff.cb. */
#define TC_CB_OFFSET 8

#define INLINE static __always_inline
/* Verified once, on its own, which keeps the verifier's work small. It takes and returns numbers only. */
#define STEP __noinline

/* Puts a type into the BTF that Python reads, which would leave out one that no variable has. */
#define EXPORT(kind, name) kind name exported_##name
#define MAP(name, kind, entries, ...) \
	struct { __uint(type, BPF_MAP_TYPE_##kind); __uint(max_entries, entries); __VA_ARGS__; } name SEC(".maps")
#define NEVER (~0ULL)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* &array[index], for a size that is a power of two. The barrier keeps the mask, which the verifier needs. */
#define AT(array, index)                                \
	({                                              \
		u64 index_ = (index);                   \
		barrier_var(index_);                    \
		&(array)[index_ & (COUNT(array) - 1)];  \
	})

INLINE u64 beyond(u64 amount, u64 threshold)
{
	return amount > threshold ? amount - threshold : 0;
}

/* SplitMix64's output function. */
INLINE u64 scramble(u64 bits)
{
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

/* Probabilities are fractions of this. */
#define CERTAIN (1ULL << 48)

INLINE u64 draw(u64 *random)
{
	return scramble(*random += 0x9e3779b97f4a7c15) >> 16;
}
