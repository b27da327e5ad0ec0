"""Reads SONiC's configuration database, with nested tables or flat keys.

It remembers which tables and fields were used, so that the import can list the others.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from testbed.importers import source
from testbed.importers.draft import Draft
from testbed.importers.source import Row, refusal
from testbed.scenario.values.wording import first_few
from testbed.scenario.yaml_source import MOST_DEPTH

_MOST_BYTES, _MOST_QUEUES = 16 << 20, 64
_BY_PORT = ("PORT_QOS_MAP", "PFC_WD", "PFC_WD_TABLE", "DEVICE_NEIGHBOR")
_BY_QUEUE = ("QUEUE", "BUFFER_PG", "BUFFER_QUEUE")


class DbEntry:
    """The fields under one key of a table."""

    def __init__(self, where: str = "", fields: dict[str, Any] | None = None) -> None:
        self.where, self.fields = where, fields or {}
        self.read: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.fields)

    def text(self, field: str) -> str:
        self.read.add(field)
        value = self.fields.get(field)
        return ",".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value).strip()

    def whole(self, field: str, most: float = 1e9) -> int | None:
        return Row(self.where, [text]).whole(0, field, most) if (text := self.text(field)) else None


class Database:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._tables: dict[str, dict[str, DbEntry]] = {}
        self._opened: set[str] = set()
        self._card = ""

    def add(self, path: Path, tables: dict[str, dict[str, Any]], hostname: str) -> None:
        """A later file's fields replace an earlier one's, as with `config load`."""
        for name, table in tables.items():
            entries = self._tables.setdefault(name, {})
            for key, fields in (self._of_own_card(table, hostname) if name in _BY_QUEUE else table).items():
                where = f"{path}: {name}|{key[:60]}"
                for single in _single_keys(name, key, where):
                    before = entries.get(single, DbEntry()).fields
                    entries[single] = DbEntry(where, before | (fields if isinstance(fields, dict) else {}))

    def _of_own_card(self, table: dict[str, Any], hostname: str) -> dict[str, Any]:
        """A chassis has the queues of all its line cards, as `card|asic|Ethernet0|3`. Their ports share names."""
        card_of = {key: key.partition("|")[0] for key in table if key.count("|") == 3}
        cards = list(dict.fromkeys(card_of.values()))
        if len(cards) < 2:
            return table
        self._card = self._card or next((card for card in cards if card.lower() == hostname.lower()), cards[0])
        others = first_few(card[:60] for card in cards if card != self._card)
        self._draft.dropped.append(f"The queues of line cards other than {self._card[:60]}: {others}.")
        return {key: fields for key, fields in table.items() if card_of.get(key, self._card) == self._card}

    def table(self, name: str) -> dict[str, DbEntry]:
        self._opened.add(name)
        return self._tables.get(name, {})

    def entry(self, table: str, key: str) -> DbEntry:
        return self.table(table).get(key) or DbEntry()

    def follow(self, entry: DbEntry, field: str, table: str) -> DbEntry:
        """A reference is a plain name, or `[TABLE|name]`."""
        name = re.sub(r"^\[\w+[|:](.*)\]$", r"\1", entry.text(field))
        if name not in ("", "NULL") and name not in self.table(table):
            self._draft.dropped.append(f"{table}|{name[:60]}, which is named by {field} but is in none of the files.")
        return self.entry(table, name)

    def port_names(self) -> set[str]:
        """The ports that the QoS tables name."""
        keys = (key for name in (*_BY_PORT, *_BY_QUEUE) for key in self._tables.get(name, {}))
        return {key.partition("|")[0] for key in keys if key.lower() not in ("global", "cpu")} - {"CPU"}

    def report_the_rest(self, ports: set[str]) -> None:
        for name in sorted(self._opened & self._tables.keys()):
            entries = self._tables[name]
            if name in ("PORT", *_BY_PORT, *_BY_QUEUE):  # ports that are left out are reported as such
                left_out = (self.port_names() | self._tables.get("PORT", {}).keys()) - ports
                entries = {key: entry for key, entry in entries.items() if key.partition("|")[0] not in left_out}
            if parts := _unread_parts(entries, with_fields=name != "CABLE_LENGTH"):  # whose fields are ports
                self._draft.dropped.append(f"Of {name}: {'; '.join(parts)}.")
        if others := sorted(self._tables.keys() - self._opened):
            self._draft.dropped.append(f"Whole tables: {first_few(others, 300)}.")


def _unread_parts(entries: dict[str, DbEntry], with_fields: bool) -> list[str]:
    """The fields that were read in no entry, then those read in only some, then the entries that were not used."""
    unread = {key: entry.fields.keys() - entry.read for key, entry in entries.items() if entry.read and with_fields}
    never = set().union(*unread.values()).difference(*(entry.read for entry in entries.values()))
    parts = [first_few(sorted(never), 100)] if never else []
    for field in sorted(set().union(*unread.values()) - never):
        parts.append(f"{field} of {first_few((key for key in unread if field in unread[key]), 6)}")
    if unused := [key for key, entry in entries.items() if entry and not entry.read]:
        parts.append(f"all of {first_few(unused, 6)}")
    return parts


def read_tables(path: Path, draft: Draft) -> list[dict[str, dict[str, Any]]]:
    return tables_in(path, source.read(path, _MOST_BYTES), draft)


def tables_in(path: Path, text: str, draft: Draft) -> list[dict[str, dict[str, Any]]]:
    """Of each switch in the file. It has one, or maps names to several, as `testbed config` prints them."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            repeated = (key[:60] for key, count in Counter(key for key, _ in pairs).items() if count > 1)
            draft.dropped.append(f"All but the last of each repeated key in {path.name}: {first_few(repeated)}.")
        return mapping

    _check_depth(path, text)
    try:
        data = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise refusal(f"{path}:{error.lineno}", f"this is not valid JSON: {error.msg} (column {error.colno})") from None
    except ValueError:
        raise refusal(path, "this has a number that is too long") from None
    if not isinstance(data, dict):
        raise refusal(f"{path}:1", "a config_db.json is a mapping of tables, such as PORT")
    has_several = data and all(isinstance(each, dict) and "DEVICE_METADATA" in each for each in data.values())
    return [_tables(path, each, draft) for each in (data.values() if has_several else [data])]


def _tables(path: Path, data: dict[str, Any], draft: Draft) -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for key, content in data.items():
        name, is_flat, rest = key.partition("|")
        if isinstance(content, dict) and is_flat:
            dumped = content.get("value")  # as sonic-db-dump wraps it
            tables.setdefault(name, {})[rest] = dumped if isinstance(dumped, dict) else content
        elif isinstance(content, dict):
            tables.setdefault(name, {}).update(content)
        else:
            draft.dropped.append(f"{key[:60]} in {path.name}, which is not a table.")
    if not any(re.fullmatch(r"PORT|QUEUE|(BUFFER|PFC|WRED|DSCP|PORT_QOS)_.*", name) for name in tables):
        raise refusal(path, "this has no PORT table, and none of SONiC's QoS, buffer or watchdog tables")
    return tables


def _check_depth(path: Path, text: str) -> None:
    depth = 0
    for token in re.finditer(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|([\[{])|([]}])', text):
        if (depth := depth + bool(token[1]) - bool(token[2])) > MOST_DEPTH:
            line = text.count("\n", 0, token.start()) + 1
            raise refusal(f"{path}:{line}", f"this is nested deeper than the limit of {MOST_DEPTH}")


def _single_keys(table: str, key: str, where: str) -> list[str]:
    """`Ethernet0,Ethernet4|3-4` stands for four keys."""
    if table in _BY_PORT:
        return [port.strip() for port in key.split(",")]
    if table not in _BY_QUEUE:
        return [key]
    *_, ports, queues = "", *key.split("|")  # a chassis puts its line card and ASIC first
    if not (span := re.fullmatch(r"(\d\d?)(?:-(\d\d?))?", queues.strip())) or not ports:
        raise refusal(where, "the key must be like Ethernet0|3, or Ethernet0,Ethernet4|3-4")
    numbers = range(int(span[1]), min(int(span[2] or span[1]) + 1, _MOST_QUEUES))
    source.check_extent(where, 0, ports.count(",") * len(numbers))
    return [f"{port.strip()}|{number}" for port in ports.split(",") for number in numbers]
