"""Converts SONiC's QoS, buffer, WRED and watchdog tables into the settings of one switch port.

SONiC numbers traffic classes, queues, priority groups and PFC priorities separately. A scenario has one priority for
all four, which is the queue's number.
"""

import re
from typing import Any

from testbed.importers.draft import Draft
from testbed.importers.sonic_db import Database, Entry
from testbed.importers.source import Row, refusal
from testbed.scenario.devices.switch import DSCP_MAPS, PRIORITIES
from testbed.scenario.values import units
from testbed.scenario.values.clock import MS
from testbed.scenario.values.units import SIZE, TIME

_LEAST_EXPONENT, _MOST_EXPONENT = -10, 6


class PortQos:
    def __init__(self, database: Database, port: str, draft: Draft) -> None:
        self._db, self._port, self._draft = database, port, draft
        self._qos = database.entry("PORT_QOS_MAP", port)
        self._queue_of = self._numbers(self._qos, "tc_to_queue_map", "TC_TO_QUEUE_MAP")
        self._classes: dict[int, dict[str, Any]] = {priority: {} for priority in PRIORITIES}
        self.priority_of = self._dscp_priorities()
        self.lossless = self._lossless()
        groups = self._numbers(self._qos, "tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP")
        self._group_of = {self._queue_of.get(tc, tc): group for tc, group in sorted(groups.items(), reverse=True)}
        # The ingress pools that its lossless and its lossy traffic draw on.
        self.pools: dict[bool, Entry] = {}

    def settings(self) -> dict[str, Any]:
        pfc = self._pfc()
        self._lossy_queues()
        self._schedulers()
        known = next((name for name, priorities in DSCP_MAPS.items() if priorities == self.priority_of), None)
        return {
            "dscp_map": known or {dscp: priority for dscp, priority in enumerate(self.priority_of) if priority},
            "pfc": pfc,
            "ecn": self._ecn(),
            "watchdog": self._watchdog(),
            "classes": self._classes,
        }

    def _numbers(self, entry: Entry, field: str, table: str) -> dict[int, int]:
        found = self._db.follow(entry, field, table)
        return {Row(found.where, [key]).whole(0, "a key", 63): found.whole(key, 63) or 0 for key in found.fields}

    def _dscp_priorities(self) -> list[int]:
        field, table = "dscp_to_tc_map", "DSCP_TO_TC_MAP"
        classes = self._numbers(self._qos, field, table)
        classes = classes or self._numbers(self._db.entry("PORT_QOS_MAP", "global"), field, table)
        if not classes and len(maps := list(self._db.table(table))) == 1:
            self._draft.assumed.append(f"Ports that name no {table} use the only one, {maps[0][:60]}.")
            classes = self._numbers(Entry("", {field: maps[0]}), field, table)
        if not classes:
            self._draft.assumed.append(f"Ports without a {table} use SONiC's usual one.")
            return DSCP_MAPS["sonic"]
        queues = [self._queue_of.get(classes.get(dscp, 0), classes.get(dscp, 0)) for dscp in range(64)]
        if max(queues) not in PRIORITIES:
            self._draft.dropped.append("Queues above 7. Their DSCPs use queue 0.")
        return [queue if queue in PRIORITIES else 0 for queue in queues]

    def _lossless(self) -> list[int]:
        words = self._qos.text("pfc_enable").replace(",", " ").split()
        enabled = [Row(self._qos.where, [word]).whole(0, "pfc_enable", 7) for word in words]
        queue_of = self._numbers(self._qos, "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE")
        if any(queue_of.get(priority, priority) != priority for priority in enabled):
            self._draft.assumed.append("Pause frames carry the queue's number, not the PFC priority that maps to it.")
        return sorted({queue_of.get(priority, priority) for priority in enabled}.intersection(PRIORITIES))

    def _profile(self, table: str, number: int) -> Entry:
        return self._db.follow(self._db.entry(table, f"{self._port}|{number}"), "profile", "BUFFER_PROFILE")

    def _alpha(self, profile: Entry) -> str | float | None:
        if not (text := profile.text("dynamic_th")):
            return None
        if not re.fullmatch(r"[-+]?\d\d?", text):
            raise refusal(profile.where, f"dynamic_th is {text[:40]!r}, and must be a small whole number")
        if (exponent := min(max(int(text), _LEAST_EXPONENT), _MOST_EXPONENT)) != int(text):
            self._draft.dropped.append(f"dynamic_th {text}, which is beyond the kit's range. It is {exponent} here.")
        return 1 << exponent if exponent >= 0 else units.ratio(2.0**exponent)

    def _pfc(self) -> dict[str, Any] | bool:
        profiles = {queue: self._profile("BUFFER_PG", self._group_of.get(queue, queue)) for queue in PRIORITIES}
        for queue, profile in profiles.items():
            if pool := self._db.follow(profile, "pool", "BUFFER_POOL"):
                self.pools.setdefault(queue in self.lossless, pool)
        if not self.lossless:
            return False
        if len({self._group_of.get(queue, queue) for queue in self.lossless}) < len(self.lossless):
            self._draft.assumed.append("Lossless queues that share a priority group each have its thresholds.")
        first = profiles[self.lossless[0]]
        alpha, static = self._alpha(first), first.whole("static_th")
        pfc: dict[str, Any] = {"priorities": self.lossless}
        pfc |= {"alpha": alpha} if alpha else {"xoff": SIZE.exact(static)} if static else {}
        if headroom := max(profiles[queue].whole("xoff") or 0 for queue in self.lossless):
            pfc["headroom"] = SIZE.exact(headroom)
            self._draft.assumed.append("A profile's xoff is the headroom, and the rest of its size is the reserve.")
        if not headroom or not (alpha or static):
            self._draft.assumed.append(
                "Where a lossless priority group has no profile, as when SONiC works it out, "
                "headroom is automatic and alpha is 1/8."
            )
        for queue in self.lossless:
            size, xoff = profiles[queue].whole("size") or 0, profiles[queue].whole("xoff") or 0
            if reserve := size - xoff if size >= xoff else size:  # a shared headroom pool keeps xoff out of size
                self._classes[queue]["reserve"] = SIZE.exact(reserve)
            if (own := self._alpha(profiles[queue])) and own != alpha:
                self._classes[queue]["alpha"] = own
            if profiles[queue] and (xoff != headroom or profiles[queue].whole("static_th") != static):
                self._draft.dropped.append("A port's differing xoff or static_th: it has one of each for all groups.")
        return pfc

    def _lossy_queues(self) -> None:
        for queue in (queue for queue in PRIORITIES if queue not in self.lossless):
            profile = self._profile("BUFFER_QUEUE", queue)
            self._classes[queue] |= {"alpha": alpha} if (alpha := self._alpha(profile)) else {}
            self._classes[queue] |= {"reserve": SIZE.exact(size)} if (size := profile.whole("size")) else {}
        self._draft.assumed.append(
            "Lossless traffic is limited only at ingress (BUFFER_PG), and lossy traffic only at egress (BUFFER_QUEUE)."
        )

    def _schedulers(self) -> None:
        weights = {}
        for queue in PRIORITIES:
            scheduler = self._db.follow(self._db.entry("QUEUE", f"{self._port}|{queue}"), "scheduler", "SCHEDULER")
            if scheduler.text("type").upper() == "STRICT":
                self._classes[queue]["strict"] = True
            elif scheduler:
                weights[queue] = scheduler.whole("weight") or 1
        unscheduled = [
            queue for queue in set(self.priority_of) - weights.keys() if "strict" not in self._classes[queue]
        ]
        if unscheduled:
            how = "have a weight of 1" if weights else "share the link equally, but for 6, which is strict"
            self._draft.assumed.append(f"Queues without a scheduler {how}.")
        weights |= dict.fromkeys(unscheduled, 1) if weights else {}
        percents = {queue: max(1, weight * 100 // sum(weights.values())) for queue, weight in weights.items()}
        if (excess := sum(percents.values()) - 100) > 0:
            percents[max(percents, key=percents.__getitem__)] -= excess
        if percents != weights:
            self._draft.assumed.append("Schedulers' weights are rounded to whole percentages of the link.")
        for queue, percent in percents.items():
            self._classes[queue]["weight"] = percent

    def _ecn(self) -> dict[str, Any] | bool:
        found = {}
        for queue in sorted(PRIORITIES, key=lambda queue: queue not in self.lossless):
            wred = self._db.follow(self._db.entry("QUEUE", f"{self._port}|{queue}"), "wred_profile", "WRED_PROFILE")
            if not wred:
                continue
            if not re.search("all|green", wred.text("ecn")) or wred.text("wred_green_enable").lower() == "false":
                self._draft.dropped.append("WRED profiles that do not mark green packets: queues never drop early.")
                continue
            kmin, kmax = wred.whole("green_min_threshold"), wred.whole("green_max_threshold")
            if kmin is None or kmax is None or kmin > kmax:
                raise refusal(wred.where, "it needs a green_min_threshold, and a green_max_threshold above that")
            pmax = wred.whole("green_drop_probability", 100)
            found[queue] = {
                "kmin": SIZE.exact(kmin),
                "kmax": SIZE.exact(kmax),
                "pmax": f"{100 if pmax is None else pmax}%",
            }
        if not found:
            self._draft.assumed.append(
                "A port with no WRED profile that marks has no ECN, so DCQCN does nothing there."
            )
            return False
        queue, ecn = next(iter(found.items()))
        self._draft.assumed.append(f"A port marks all its queues as queue {queue}'s WRED profile marks green packets.")
        if any(each != ecn for each in found.values()):
            self._draft.dropped.append(f"The WRED profiles of a port's queues that differ from queue {queue}'s.")
        return ecn

    def _watchdog(self) -> dict[str, Any] | bool:
        entry = self._db.entry("PFC_WD", self._port) or self._db.entry("PFC_WD_TABLE", self._port)
        if not (detect := entry.whole("detection_time", 60_000)):
            return False
        if (action := entry.text("action").lower() or "drop") not in ("drop", "forward"):
            self._draft.dropped.append(f"The watchdog of ports whose action is {action[:40]!r}.")
            return False
        if not (restore := entry.whole("restoration_time", 60_000)):
            self._draft.assumed.append("A watchdog without a restoration_time restores after twice its detection_time.")
        self._draft.assumed.append(
            "The watchdog keeps its milliseconds, which outlast most runs. To see it act, shorten `detect`."
        )
        restore = restore or min(2 * detect, 60_000)
        return {"detect": TIME.exact(detect * MS), "restore": TIME.exact(restore * MS), "action": action}
