"""`make fidelity` runs every reference case, and rewrites the table in docs/fidelity.md.

`python -m benchmarks.fidelity FOLDER` goes on with the runs that an interrupted one left there.
"""

import sys
import time
from pathlib import Path

from benchmarks.fidelity import page, running


def main(folder: Path) -> int:
    misses = page.write({"Guest": running.in_guest(folder / "guest"), "Native": running.natively(folder / "native")})
    print(f"Wrote {page.PAGE}. The runs are in {folder}", *misses, sep="\n")
    return 1 if misses else 0


sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else f"runs/fidelity-{time.strftime('%Y%m%d-%H%M%S')}")))
