"""Converts SONiC's QoS, buffer, WRED and watchdog tables into the settings of one switch port.

SONiC numbers traffic classes, queues, priority groups and PFC priorities separately. A scenario has one priority for
all four, which is the queue's number.
"""

import re
from typing import Any

from testbed.importers import sonic_buffers
from testbed.importers.draft import Draft
from testbed.importers.sonic_buffers import Group
from testbed.importers.sonic_db import Database, DbEntry
from testbed.importers.source import Row, refusal
from testbed.scenario.devices.switch import CNP_PRIORITY, DSCP_MAPS, PRIORITIES
from testbed.scenario.values.clock import MS
from testbed.scenario.values.units import SIZE, TIME
from testbed.scenario.values.wording import first_few

USUAL_DSCP = 26


def roce_dscp(priority_of: list[int], with_pfc: list[int]) -> int | None:
    """The DSCP that RoCE is taken to use: a flow's default if its queue has PFC, or else the lowest that has."""
    return next((dscp for dscp in (USUAL_DSCP, *range(64)) if priority_of[dscp] in with_pfc), None)


class PortQos:
    def __init__(self, database: Database, port: str, draft: Draft) -> None:
        self._db, self._port, self._draft = database, port, draft
        self.warnings: list[str] = []
        self.pools: dict[bool, DbEntry] = {}  # the ingress pools that its lossless and its lossy traffic draw on
        self._qos = database.entry("PORT_QOS_MAP", port)
        self._classes: dict[int, dict[str, Any]] = {priority: {} for priority in PRIORITIES}
        class_of = self._dscp_classes()
        queue_of = self._by_class("tc_to_queue_map", "TC_TO_QUEUE_MAP")
        group_of = self._by_class("tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP")
        if any(queue_of[each] not in PRIORITIES for each in class_of):
            draft.dropped.append("Queues above 7. Their DSCPs use queue 0.")
        self._priority_of = [queue_of[each] if queue_of[each] in PRIORITIES else 0 for each in class_of]
        # A queue's group is that of the first class that feeds it, and classes that a DSCP maps to come first.
        self._group_of = {queue_of[each]: group_of[each] for each in reversed([*sorted(class_of), *PRIORITIES])}
        words = self._qos.text("pfc_enable").replace(",", " ").split()
        self._pfc_enable = [Row(self._qos.where, [word]).whole(0, "pfc_enable", 7) for word in words]
        self._with_pfc = self._queues_with_pfc()
        dscp = roce_dscp(self._priority_of, self._with_pfc)
        self._roce_queue = None if dscp is None else self._priority_of[dscp]

    def settings(self) -> dict[str, Any]:
        groups = self._lossless_groups()
        self._lossy_queues([queue for queue in PRIORITIES if queue not in groups])
        self._schedulers()
        return {
            "dscp_map": self._dscp_map(),
            "pfc": self._pfc(groups) if groups else False,
            "ecn": self._ecn(),
            "watchdog": self._watchdog(),
            "classes": self._classes,
        }

    def nic_settings(self) -> dict[str, Any]:
        """Of a host that is set up to match this port."""
        return {"dscp_map": self._dscp_map(), "pfc": {"priorities": self._with_pfc} if self._with_pfc else False}

    def _dscp_map(self) -> str | dict[int, int]:
        known = next((name for name, priorities in DSCP_MAPS.items() if priorities == self._priority_of), None)
        return known or {dscp: priority for dscp, priority in enumerate(self._priority_of) if priority}

    def _numbers(self, entry: DbEntry, field: str, table: str) -> dict[int, int]:
        found = self._db.follow(entry, field, table)
        return {Row(found.where, [key]).whole(0, "a key", 63): found.whole(key, 63) or 0 for key in found.fields}

    def _by_class(self, field: str, table: str) -> list[int]:
        """Each traffic class's queue or group. A map gives 0 to the classes that it leaves out."""
        if numbers := self._numbers(self._qos, field, table):
            return [numbers.get(each, 0) for each in range(64)]
        self._draft.assumed.append(
            f"On a port without a {table}, each class keeps its own number. A real switch may give them all 0."
        )
        return list(range(64))

    def _dscp_classes(self) -> list[int]:
        field, table = "dscp_to_tc_map", "DSCP_TO_TC_MAP"
        entry = self._qos if self._qos.text(field) else self._db.entry("PORT_QOS_MAP", "global")
        maps = list(self._db.table(table))
        is_named_anywhere = any(field in each.fields for each in self._db.table("PORT_QOS_MAP").values())
        if len(maps) == 1 and not is_named_anywhere:
            self._draft.assumed.append(f"No port names a {table}, so all use the only one, {maps[0][:60]}.")
            entry = DbEntry("", {field: maps[0]})
        classes = self._numbers(entry, field, table)
        if not maps:
            self._draft.assumed.append(f"The files have no {table}, so ports use SONiC's usual one.")
            return DSCP_MAPS["sonic"]
        if not classes:
            self.warnings.append(f"No {table} applies, so every DSCP is in traffic class 0.")
        return [classes.get(dscp, 0) for dscp in range(64)]

    def _queues_with_pfc(self) -> list[int]:
        queue_of = self._numbers(self._qos, "pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE")
        if any(queue_of.get(priority, priority) != priority for priority in self._pfc_enable):
            self._draft.assumed.append("Pause frames carry the queue's number, not the PFC priority that maps to it.")
        return sorted({queue_of.get(priority, priority) for priority in self._pfc_enable}.intersection(PRIORITIES))

    def _profile(self, table: str, number: int) -> DbEntry:
        return self._db.follow(self._db.entry(table, f"{self._port}|{number}"), "profile", "BUFFER_PROFILE")

    def _lossless_groups(self) -> dict[int, Group]:
        """By queue. A queue is lossless if it has pfc_enable, and its packets come in by a lossless group."""
        groups = {}
        for queue in PRIORITIES:
            number = self._group_of.get(queue, queue)
            if queue in self._with_pfc:
                has_pfc = number in self._pfc_enable
                if group := sonic_buffers.lossless_group(self._db, self._port, number, has_pfc, self._draft):
                    groups[queue] = group
                else:
                    self.warnings.append(
                        f"Queue {queue} has pfc_enable, but its priority group, {number}, has no lossless profile. So "
                        "the switch sends no pauses for it, and drops. Here that queue does not obey pauses either."
                    )
            if pool := self._db.follow(self._profile("BUFFER_PG", number), "pool", "BUFFER_POOL"):
                self.pools.setdefault(queue in groups, pool)
        if len({self._group_of.get(queue, queue) for queue in groups}) < len(groups):
            self._draft.assumed.append("Lossless queues that share a priority group each have its thresholds.")
        return groups

    def _pfc(self, groups: dict[int, Group]) -> dict[str, Any]:
        main_queue = self._roce_queue if self._roce_queue in groups else min(groups)
        main = groups[main_queue]
        pfc: dict[str, Any] = {"priorities": list(groups)}
        if main.static is not None and not main.alpha:
            pfc["xoff"] = SIZE.exact(max(1, main.static))
            pfc |= {"xon": SIZE.exact(max(0, main.static - main.resume_offset))} if main.resume_offset else {}
        else:
            pfc |= {"alpha": main.alpha} if main.alpha else {}
            pfc |= {"resume_offset": SIZE.exact(main.resume_offset)} if main.resume_offset else {}
        if headrooms := [each.headroom for each in groups.values() if each.headroom is not None]:
            pfc["headroom"] = SIZE.exact(min(headrooms))
        if 0 in headrooms:
            self.warnings.append("A lossless profile has xoff 0, so packets that arrive after a pause are dropped.")
        for queue, group in groups.items():
            self._classes[queue] |= {"reserve": SIZE.exact(group.reserve)} if group.reserve else {}
            self._classes[queue] |= {"alpha": group.alpha} if group.alpha not in (None, main.alpha) else {}
            if not group.alpha and group.static is None:
                self._draft.assumed.append("Where the files give a lossless group no threshold, alpha is 1/8.")
        if len({(each.headroom, each.static, each.resume_offset) for each in groups.values()}) > 1:
            self._draft.dropped.append(
                "Differences between the lossless groups of one port. All have the smallest xoff among them, and "
                f"the static_th and xon_offset of queue {main_queue}."
            )
        return pfc

    def _lossy_queues(self, queues: list[int]) -> None:
        for queue in queues:
            profile = self._profile("BUFFER_QUEUE", queue)
            self._classes[queue] |= {"alpha": alpha} if (alpha := sonic_buffers.alpha_of(profile, self._draft)) else {}
            self._classes[queue] |= {"reserve": SIZE.exact(size)} if (size := profile.whole("size")) else {}
        self._draft.assumed.append(
            "Lossless traffic is limited only at ingress (BUFFER_PG), and lossy traffic only at egress (BUFFER_QUEUE), "
            "with alpha 1 where no dynamic_th is given."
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
            queue for queue in set(self._priority_of) - weights.keys() if "strict" not in self._classes[queue]
        ]
        if unscheduled:
            how = "have a weight of 1" if weights else "share the link equally"
            self._draft.assumed.append(f"Queues without a scheduler {how}.")
        if CNP_PRIORITY in unscheduled and not weights:
            self._classes[CNP_PRIORITY]["strict"] = False  # a scenario's default is true
        weights |= dict.fromkeys(unscheduled, 1) if weights else {}
        percents = {queue: max(1, weight * 100 // sum(weights.values())) for queue, weight in weights.items()}
        if (excess := sum(percents.values()) - 100) > 0:
            percents[max(percents, key=percents.__getitem__)] -= excess
        if percents != weights:
            self._draft.assumed.append("Schedulers' weights are rounded to whole percentages of the link.")
        for queue, percent in percents.items():
            self._classes[queue]["weight"] = percent

    def _ecn(self) -> dict[str, Any] | bool:
        """A scenario's port marks all its queues alike, so it follows the queue that carries RoCE."""
        marking = {queue: ecn for queue in PRIORITIES if (ecn := self._marking(queue))}
        if not marking:
            self._draft.assumed.append(
                "A port with no WRED profile that marks has no ECN, so DCQCN does nothing there."
            )
            return False
        queue = min(marking) if self._roce_queue is None else self._roce_queue
        if others := [other for other, ecn in marking.items() if ecn != marking.get(queue)]:
            self._draft.dropped.append(
                f"The WRED profile of queue {first_few(others)}. A port marks all its queues alike, as it does {queue}."
            )
        if queue not in marking:
            self.warnings.append(f"RoCE's queue, {queue}, has no WRED profile that marks, so the port has no ECN.")
            return False
        self._draft.assumed.append(
            f"A port marks all its queues, even those without WRED, as queue {queue}'s profile marks green packets."
        )
        return marking[queue]

    def _marking(self, queue: int) -> dict[str, Any] | None:
        wred = self._db.follow(self._db.entry("QUEUE", f"{self._port}|{queue}"), "wred_profile", "WRED_PROFILE")
        if not wred:
            return None
        if not re.search("all|green", wred.text("ecn")) or wred.text("wred_green_enable").lower() == "false":
            self._draft.dropped.append("WRED profiles that do not mark green packets: queues never drop early.")
            return None
        if not wred.text("wred_green_enable"):
            self._draft.assumed.append("A WRED profile without wred_green_enable marks. SONiC's default is false.")
        # Newer profiles may have thresholds for marking, apart from those for dropping.
        prefix = "ecn_green" if "ecn_green_min_threshold" in wred.fields else "green"
        kmin, kmax = wred.whole(f"{prefix}_min_threshold"), wred.whole(f"{prefix}_max_threshold")
        if kmin is None or kmax is None or kmin > kmax:
            raise refusal(wred.where, f"it needs a {prefix}_min_threshold, and a {prefix}_max_threshold above that")
        field = (
            "ecn_green_mark_probability" if "ecn_green_mark_probability" in wred.fields else "green_drop_probability"
        )
        pmax = wred.whole(field, 100)
        return {"kmin": SIZE.exact(kmin), "kmax": SIZE.exact(kmax), "pmax": f"{100 if pmax is None else pmax}%"}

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
