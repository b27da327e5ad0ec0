/*
 * A congestion window that follows ECN and delay together, after Ultra Ethernet's. It learns of both from
 * selective ACKs.
 *
 *              short delay       long delay
 *   unmarked   grow quickly      grow by a packet a round trip
 *   marked     hold              cut, once a round trip
 */
#pragma once
#include "core/kernel.h"

struct window_settings {
	u64 most_bytes; /* also the first size; 0 for no window */
	u64 packet_bytes, target_delay;
};

struct window_state {
	u64 bytes, least_round_trip, cut_at;
};

INLINE void window_resize(struct window_state *window, struct window_settings *set, u64 more, u64 less)
{
	window->bytes = MIN(MAX(beyond(window->bytes + more, less), set->packet_bytes), set->most_bytes);
}

INLINE void window_acked(struct window_state *window, struct window_settings *set, u64 now, u64 bytes,
			 u64 round_trip, bool marked)
{
	window->least_round_trip = MIN(window->least_round_trip ?: round_trip, round_trip);
	u64 delay = round_trip - window->least_round_trip, spare = beyond(set->target_delay, delay);

	if (!marked) {
		u64 steady = set->packet_bytes * bytes / window->bytes;

		window_resize(window, set, steady + bytes * spare / set->target_delay / 4, 0);
	} else if (!spare && now >= window->cut_at) {
		u64 cut = window->bytes * (delay - set->target_delay) / round_trip * 4 / 5;

		window_resize(window, set, 0, MIN(cut, window->bytes / 2));
		window->cut_at = now + round_trip;
	}
}

INLINE void window_lost(struct window_state *window, struct window_settings *set, u64 bytes)
{
	window_resize(window, set, 0, bytes);
}
