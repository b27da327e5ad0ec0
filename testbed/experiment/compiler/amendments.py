"""The difference between two sets of tables, as patches for a fabric that is running."""

from itertools import takewhile

from testbed.agent.messages import AmendTables, Patch

_BLOCK = 256
# What others point to comes first.
_PATCHED = ("groups", "faults", "changes", "ports")


def between(old: dict[str, bytes], new: dict[str, bytes], change_size: int) -> AmendTables:
    """Both are as they would be at the start, so they differ in settings only, and state is left alone."""
    patches = []
    for table in _PATCHED:
        before, after = old[table].ljust(len(new[table]), b"\0"), new[table]
        if table in ("groups", "changes"):  # they hold no state, but may hold an earlier, longer list
            patches.append(Patch(table, 0, after))
            continue
        for start in range(0, len(after), _BLOCK):
            if before[start : start + _BLOCK] != after[start : start + _BLOCK]:
                places = range(start, min(start + _BLOCK, len(after)))
                patches += [Patch(table, at, after[at : at + 1]) for at in places if before[at] != after[at]]
    pairs = zip(old["changes"], new["changes"], strict=False)
    unchanged = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) // change_size
    return AmendTables(patches, next_change=unchanged, change_count=len(new["changes"]) // change_size)
