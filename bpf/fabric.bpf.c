/*
 * The data path: every switch port and NIC of one fabric. docs/design.md has the picture.
 *
 *   host --veth--> from_host --> qdisc --> transmit --> host
 *                                  ^          |
 *                                  `-- receive <-- the veth of a link, if somebody watches that
 *
 * The hooks share their state, so they are one object.
 */
#include "core/hooks.h"
#include "core/qdisc.h"

/* The kernel loads a BPF qdisc only under a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
