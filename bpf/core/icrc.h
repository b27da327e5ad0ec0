/* Keeping the ICRC right when a frame's network headers change. CRCs are linear, so the payload is not read. */
#pragma once
#include "core/wire.h"

/* Filled in by the loader: the CRC of each byte, and what n words of zeroes multiply a CRC by. */
u32 crc_of_byte[256], crc_of_zero_words[2048];

enum { CRC_POLYNOMIAL = 0xedb88320, CRC_AFTER_EIGHT_ONES = 0xdebb20e3 };

/* What stands between Ethernet and the BTH: IPv4 and UDP, IPv6 and UDP, or RoCE v1's GRH. */
union network_headers {
	struct {
		struct ipv4 ip;
		struct udp udp;
	} v4;
	struct {
		struct ipv6 ip;
		struct udp udp;
	} v6;
	u8 bytes[sizeof(struct ipv6) + sizeof(struct udp)];
};

enum { V4_BYTES = 28, GRH_BYTES = 40, V6_BYTES = 48 };

/* `mask` is in the frame's byte order. */
INLINE void flip_bits(struct __sk_buff *skb, u32 offset, u32 mask)
{
	u32 word;

	if (bpf_skb_load_bytes(skb, offset, &word, sizeof(word)))
		return;
	word ^= mask;
	bpf_skb_store_bytes(skb, offset, &word, sizeof(word), 0);
}

INLINE u32 crc_step(u32 crc, u8 byte)
{
	return *AT(crc_of_byte, crc ^ byte) ^ crc >> 8;
}

/* The CRC so far, after these headers. The fields that may change in flight count as all ones. */
STEP u32 icrc_after(union network_headers *headers, u32 length)
{
	if (!headers)
		return 0;
	union network_headers masked = *headers;
	u32 crc = CRC_AFTER_EIGHT_ONES;

	if (length == V4_BYTES) {
		masked.v4.ip.tos = masked.v4.ip.ttl = 0xff;
		masked.v4.ip.checksum = masked.v4.udp.checksum = 0xffff;
	} else {
		masked.v6.ip.first |= bpf_htonl(0x0fffffff);
		masked.v6.ip.hop_limit = 0xff;
		masked.v6.udp.checksum = 0xffff;
	}
	for (u32 i = 0; i < sizeof(masked) && i < length; i++)
		crc = crc_step(crc, masked.bytes[i]);
	return crc;
}

/* What a difference in the CRC so far has become, that many words later. */
STEP u32 crc_carried(u32 difference, u32 words)
{
	u32 factor = *AT(crc_of_zero_words, words), product = 0;

	for (int bit = 31; bit >= 0; bit--) {
		product ^= difference & -(factor >> bit & 1);
		difference = difference >> 1 ^ (CRC_POLYNOMIAL & -(difference & 1));
	}
	return product;
}
