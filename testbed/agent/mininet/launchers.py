"""The commands that `testbed cli` runs on a fabric. The first argument of the relay and the prompt pairs them."""

from pathlib import Path

import testbed.errors

# Prints a line when the prompt may start, and ends with its input.
_RELAY = """#!/bin/sh
pipes={root}/prompts/$1
mkdir -m 700 "$pipes" && mkfifo "$pipes/requests" "$pipes/replies" && echo || exit
cat <>"$pipes/requests" &
cat 1<>"$pipes/replies"
kill $!
rm -r "$pipes"
"""
# It leaves the network of the host on which it was started. Only the hosts' shells get the native engine's slow clock.
_PROMPT = """#!/bin/sh
export HOSTS_PRELOAD="$LD_PRELOAD" PYTHONPATH={root}/prompts
unset LD_PRELOAD
exec unshare --net /usr/bin/python3 -BPsu -m testbed.agent.mininet.prompt "{root}/prompts/$1"
"""
# Runs its arguments on a host, in the same process.
_ENTER = """#!/bin/sh
. "{root}/hosts/$1"
shift
[ -z "$HOSTS_PRELOAD" ] || export LD_PRELOAD="$HOSTS_PRELOAD"
unset HOSTS_PRELOAD PYTHONPATH
exec nsenter $namespaces --wdns="$HOME" "$@"
"""


def install(root: Path) -> None:
    """`root` is the workspace's."""
    (root / "prompts").mkdir()
    (root / "prompts" / "testbed").symlink_to(Path(testbed.errors.__file__).parent)
    for name, text in {"mininet-relay": _RELAY, "mininet-prompt": _PROMPT, "mininet-enter": _ENTER}.items():
        (root / "bin" / name).write_text(text.format(root=root))
        (root / "bin" / name).chmod(0o755)
