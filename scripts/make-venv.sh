#!/bin/sh
# Makes .venv with the first Python that is new enough.
set -eu
[ ! -x .venv/bin/pip ] || exit 0
for python in python3 python3.13 python3.12 python3.11 python3.10; do
    if "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
        echo "Making .venv with $python"
        exec "$python" -m venv .venv
    fi
done
echo "The kit needs Python 3.10 or newer. Next: sudo apt-get install python3-venv" >&2
exit 3
