/*
 * The congestion controls. To add one, write a header like dcqcn.h, with a NAME_settings and a NAME_state
 * struct and the four NAME_ functions, and list it here.
 */
#pragma once
#include "congestion/dcqcn.h"

#define EACH_CONGESTION_CONTROL(X) X(dcqcn)

#define AS_NUMBER(name) CONGESTION_##name,
enum congestion_control { CONGESTION_none, EACH_CONGESTION_CONTROL(AS_NUMBER) };
EXPORT(enum, congestion_control);

#define AS_SETTINGS(name) struct name##_settings name;
union congestion_settings {
	EACH_CONGESTION_CONTROL(AS_SETTINGS)
};

/* Each state begins with these two, which pacing and sampling read. */
#define AS_STATE(name) struct name##_state name;
union congestion_state {
	struct {
		u64 rate, alpha;
	};
	EACH_CONGESTION_CONTROL(AS_STATE)
};

/* The value is the line rate for START, the time for ADVANCE and NOTIFIED, and the bytes for SENT. */
#define AS_CASE(name)                                                                     \
	case CONGESTION_##name:                                                           \
		if (event == CONGESTION_START)                                            \
			name##_start(&state->name, &settings->name, value);               \
		else if (event == CONGESTION_ADVANCE)                                     \
			name##_advance(&state->name, &settings->name, value);             \
		else if (event == CONGESTION_NOTIFIED)                                    \
			name##_notified(&state->name, &settings->name, value);            \
		else                                                                      \
			name##_sent(&state->name, &settings->name, value);                \
		break;

enum congestion_event { CONGESTION_START, CONGESTION_ADVANCE, CONGESTION_NOTIFIED, CONGESTION_SENT };

INLINE void congestion_event(u8 control, union congestion_state *state, union congestion_settings *settings,
			     enum congestion_event event, u64 value)
{
	switch (control) {
		EACH_CONGESTION_CONTROL(AS_CASE)
	}
}
