import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from testbed.scenario import loading, yaml_source


@dataclass
class Imported:
    path: Path
    printed: str

    @property
    def data(self):
        return yaml_source.read(self.path).data

    @property
    def resolved(self):
        return loading.resolved(loading.load(self.path))

    def told(self, heading):
        """One list of the report, unwrapped."""
        return " ".join(self.printed.partition(f"{heading}:\n")[2].partition("\n\n")[0].split())


@pytest.fixture
def imported(cli, tmp_path):
    """Writes the files, by their names, and imports them."""

    def convert(kind, files, *options):
        for name, content in files.items():
            content = json.dumps(content, indent=1) if isinstance(content, dict) else content
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        printed = cli("import", kind, *files, "-o", "out.yaml", "--force", *options)
        return Imported(tmp_path / "out.yaml", printed)

    return convert
