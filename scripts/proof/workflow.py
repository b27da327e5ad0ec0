"""Usage: workflow.py FILE

Prints the shell steps of a GitHub workflow or of a GitLab pipeline as one bash script. Between GitHub's steps it passes
on what they wrote to $GITHUB_ENV and $GITHUB_PATH, as a runner does. Steps that use an action are left out.
"""

import re
import shlex
import sys
from pathlib import Path

from ruamel.yaml import YAML

workflow = YAML(typ="safe").load(Path(sys.argv[1]))
print("set -eo pipefail")
if "jobs" in workflow:
    print("export GITHUB_ENV=$(mktemp) GITHUB_PATH=$(mktemp)")
    for step in workflow["jobs"]["fabric"]["steps"]:
        if "run" in step:
            print("bash -ec", shlex.quote(re.sub(r"\$\{\{ (?:vars|env)\.(\w+) }}", r"$\1", step["run"])))
            print('set -a; . "$GITHUB_ENV"; set +a; for each in $(cat "$GITHUB_PATH"); do PATH=$each:$PATH; done')
else:
    print("\n".join(workflow["fabric"]["script"]))
