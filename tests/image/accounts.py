"""Commands run by an ordinary account, even when root runs the tests."""

import os
import sys

NOBODY = 65534
# The account may read what root can, since Python and the checkout may be in root's home. The build drops that right.
_AS_NOBODY = (
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--groups=4,100"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)


def ordinarily(*arguments):
    """Python with these arguments."""
    return [*(() if os.geteuid() else _AS_NOBODY), sys.executable, "-B", *map(str, arguments)]
