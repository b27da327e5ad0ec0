/* A fault for own-ebpf.yaml. */
#include <uapi/linux/pkt_cls.h>

BPF_ARRAY(seen, u64, 1);

int fault(struct __sk_buff *skb)
{
	int first = 0;
	u64 *count = seen.lookup(&first);

	if (!count || skb->len < 1000)
		return TC_ACT_OK;
	return ++*count % 100 ? TC_ACT_OK : TC_ACT_SHOT;
}
