"""Reads an NVUE configuration, from `nv set` commands or from startup.yaml, into one tree of words.

`nv set qos pfc p switch-priority 3,5` and the YAML that NVUE saves for it give the same tree. The tree remembers which
words were used, so that the import can list the others.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.importers.device import MOST_INTERFACES
from testbed.importers.source import Row, refusal
from testbed.scenario import yaml_source
from testbed.scenario.values.fields import Place
from testbed.scenario.values.wording import escaped

COMMAND = re.compile(r"^(?![ \t]*#)(?:.*?[$#>])?[^\S\n]*(?:sudo\s+)?nv\s+(set|unset)\s+(.*)", re.MULTILINE)
_MOST_WORDS = 1_000_000
_TAKE_LISTS = ("interface", "member", "traffic-class", "switch-priority", "dscp", "pcp")
# Each has one value, after which the same command may set another.
_ATTRIBUTES = {
    *("min-threshold", "max-threshold", "probability", "ecn", "red", "mode", "bw-percent", "min-rate", "max-rate"),
    *("cable-length", "port-buffer", "xoff-threshold", "xon-threshold", "tx", "rx", "trust", "port-default-sp"),
    *("shared-alpha", "shared-bytes", "reserved", "polling-interval", "robustness", "enable", "state"),
    *("mtu", "speed", "fec", "auto-negotiate"),
}
_READ_IN_FULL = ("qos", "interface", "system")


class Tree:
    """A word, and those that follow it. Of several values, the last one holds."""

    def __init__(self, where: str = "", word: str = "") -> None:
        self.where, self.word = where, word
        self.children: dict[str, Tree] = {}
        self.is_read = False

    def __bool__(self) -> bool:
        return bool(self.where)

    def __call__(self, *words: str | int) -> "Tree":
        """What follows these words. It is false if the configuration does not have them."""
        tree = self
        for word in words:
            tree = tree.children.get(str(word)) or Tree()
            tree.is_read = True
        return tree

    def values(self) -> list[str]:
        for child in self.children.values():
            child.is_read = True
        return list(self.children)

    def text(self, default: str = "") -> str:
        return [default, *self.values()][-1]

    def whole(self, most: float = 1e9) -> int | None:
        return self.wholes(most)[-1] if self.children else None

    def wholes(self, most: float) -> list[int]:
        return [Row(self.children[each].where, [each]).whole(0, self.word, most) for each in self.values()]

    def choice(self, *choices: str) -> str:
        """The first is the default."""
        if (word := self.text(choices[0])) not in choices:
            raise refusal(
                self.children[word].where, f"{self.word} is {word[:40]!r}, and must be {' or '.join(choices)}"
            )
        return word

    def is_on(self, default: bool) -> bool:
        on, off = ("enable", "enabled", "on", "True"), ("disable", "disabled", "off", "False")
        return self.choice(*(on + off if default else off + on)) in on

    def unread(self) -> Iterator[tuple[str, ...]]:
        """The words up to the first that was not used, of each setting."""
        for word, child in self.children.items():
            yield from ((word, *rest) for rest in child.unread()) if child.is_read else [(word,)]


def read(path: Path, text: str) -> list[Tree]:
    """One tree for each switch. In a list of commands, another hostname begins another switch."""
    trees, words_so_far = [Tree(str(path))], 0
    for where, verb, words in _commands(path, text) if COMMAND.search(text) else _saved(path, text):
        hostname = trees[-1].children.get("system", Tree()).children.get("hostname", Tree()).children
        if words[:2] == ["system", "hostname"] and words[2:] and hostname and words[2] not in hostname:
            trees.append(Tree(where))
        words = words if words[0] in _READ_IN_FULL else words[:1]
        lists = [
            _listed(where, word) if before in _TAKE_LISTS else [word]
            for before, word in zip(["", *words], words, strict=False)
        ]
        for each in product(*lists):
            if (words_so_far := words_so_far + len(each)) > _MOST_WORDS:
                raise refusal(where, f"with its lists spelled out, this is past the limit of {_MOST_WORDS:,} words")
            _set(trees[-1], each, where) if verb == "set" else _unset(trees[-1], each)
    if not any(tree.children.keys() & set(_READ_IN_FULL) for tree in trees):
        raise refusal(path, "this has no `nv set` commands, and is no startup.yaml with qos or interface settings")
    return trees


def _set(tree: Tree, words: tuple[str, ...], where: str) -> None:
    for word in words:
        child = tree.children.pop(word) if word in tree.children else Tree(where, word)
        tree.children[word] = child  # at the end, as the latest value
        tree = child


def _unset(tree: Tree, words: tuple[str, ...]) -> None:
    for word in words[:-1]:
        tree = tree.children.get(word) or Tree()
    tree.children.pop(words[-1], None)


def _commands(path: Path, text: str) -> Iterator[tuple[str, str, list[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if found := COMMAND.match(line):
            try:
                words = shlex.split(" ".join(found[2].split()), comments=True)
            except ValueError:  # a quote that closes on a later line, as in a login banner
                words = found[2].split()
            for each in _one_by_one(words) if words else []:
                yield f"{path}:{number}", found[1], each[: yaml_source.MOST_DEPTH]


def _one_by_one(words: list[str]) -> list[list[str]]:
    """`link mtu 9216 speed 400G` is `link mtu 9216` and `link speed 400G`."""
    attributes = _ATTRIBUTES | ({"switch-priority"} if words[:2] == ["qos", "pfc"] else set())
    first = len(words)
    while first > 3 and words[first - 2] in attributes:
        first -= 2
    stem = words[:first][: yaml_source.MOST_DEPTH]
    return [stem + words[at : at + 2] for at in range(first, len(words), 2)] or [words]


def _saved(path: Path, text: str) -> Iterator[tuple[str, str, list[str]]]:
    """startup.yaml is a list with a `header` and a `set`. `nv config show -o json` has the settings alone."""
    try:
        file = yaml_source.parse(text, str(path))
    except InputError as error:
        raise InputError(escaped(str(error))) from None

    def walk(value: Any, place: Place, skipped: int) -> Iterator[tuple[str, str, list[str]]]:
        if isinstance(value, dict) and value:
            for key, inner in value.items():
                yield from walk(inner, (*place, key), skipped)
        elif place[skipped:]:
            last = [] if value is None or isinstance(value, dict) else [str(value)]
            yield f"{path}:{file.lines.get(place, 1)}", "set", [*map(str, place[skipped:]), *last]

    items = [((n,), each) for n, each in enumerate(file.data)] if isinstance(file.data, list) else [((), file.data)]
    for place, item in items:
        if isinstance(item, dict) and "set" in item:
            yield from walk(item["set"], (*place, "set"), len(place) + 1)
        elif isinstance(item, dict) and not place:
            yield from walk(item, (), 0)


def _listed(where: str, word: str) -> list[str]:
    """`swp1-2,5` is swp1, swp2 and swp5, `swp1s0-1` two ports of a breakout, and `3-5` three numbers."""
    names: list[str] = []
    stem = ""
    for part in filter(None, word.split(",")):
        part = re.sub(r"^([a-z]+(?:\d+s)?)(\d+)-\1(\d+)$", r"\1\2-\3", part)
        part = stem + part if part[0].isdecimal() else part
        stem = re.split(r"\d", part)[0]
        spelled = [""]
        for index, piece in enumerate(re.split(r"(\d{1,5}-\d{1,5})", part)):
            first, _, last = piece.partition("-")
            choices = [str(number) for number in range(int(first), int(last) + 1)] if index % 2 else [piece]
            if not 0 < len(spelled) * len(choices) <= MOST_INTERFACES - len(names):
                raise refusal(
                    where, f"{word[:40]!r} is no list: ranges count upwards, to at most {MOST_INTERFACES:,} names"
                )
            spelled = [before + choice for before in spelled for choice in choices]
        names += spelled
    return names
