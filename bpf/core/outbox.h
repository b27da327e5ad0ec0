/*
 * The kernel does not let a qdisc write to a frame that it takes out of a map, so the metadata of frames that
 * leave it goes through this ring, in the same order, to `transmit`.
 */
#pragma once
#include "core/packet.h"

struct outbox {
	volatile u32 written, taken;
	struct {
		u32 frame;
		union metadata metadata;
		struct packet packet; /* only for the token, or for rework */
		u8 has_packet;
	} slots[256]; /* well inside the kernel's backlog of 1000 */
} outbox;
