"""What holds for every format."""

import json

import pytest

import testbed
from testbed.importers import source
from tests.importers.originals import HPCC, HTSIM, LAB, changed, config_db
from tests.support.scenarios import SAMPLES, command, needs_samples

FILES = {"hpcc": HPCC, "htsim": HTSIM, "containerlab": LAB, "sonic": {"db.json": json.dumps(config_db(), indent=1)}}
SAVED = {
    "windows": lambda text: text.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
    "tabs": lambda text: text.replace("0 ", "0\t").replace(": ", ":\t").rstrip(),
    "comments": lambda text: text if text[0] == "{" else "# a title\n" + text.replace("\n", "  # a note\n"),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_as_people_save_them(imported, kind):
    clean = imported(kind, FILES[kind]).data
    for how, save in SAVED.items():
        files = {name: save(text) for name, text in reversed(FILES[kind].items())}
        assert imported(kind, files).data == clean, how


@pytest.mark.parametrize("rate", ["25Gb/s", "25 Gbps", "25000Mbps", "25000000000.0"])
def test_spellings_of_a_rate(imported, rate):
    assert imported("hpcc", changed(HPCC, "topology.txt", "25Gbps", rate)).data["topology"]["rate"] == "25G"


@pytest.mark.parametrize(
    ("kind", "name", "old", "new", "place", "words"),
    [
        ("hpcc", "topology.txt", "5 2 4", "5 2 9", ":1", "ends after 4"),
        ("hpcc", "topology.txt", "5 2 4", "5000000 2 4", ":1", "reads at most"),
        ("hpcc", "topology.txt", "2 4 25", "7 4 25", ":5", "from 0 to 4"),
        ("hpcc", "topology.txt", "100Gbps", "100GB/s", ":6", "is in bytes"),
        ("hpcc", "topology.txt", "0.002ms", "2s", ":6", "cannot hold this delay"),
        ("hpcc", "flow.txt", "1 2 3", "1 3 3", ":3", "node 3 is not a host"),
        ("hpcc", "flow.txt", "2.0002", "2,0002", ":3", "plain number"),
        ("hpcc", "flow.txt", "2\n0 2", "0 2", ":1", "starts none of HPCC's files"),
        ("hpcc", "topology.txt", "5 2 4", "5 2 4 1", ":1", "starts none of HPCC's files"),
        ("hpcc", "config.txt", "SIZE 2", "SIZE nan", ":7", "BUFFER_SIZE"),
        ("hpcc", "config.txt", "RP_TIMER 300", "RP_TIMER 0", ":5", "increase_period: 0us is out of range"),
        ("hpcc", "config.txt", "000 10 ", "000 90 ", ":8", "is above kmax"),
        ("htsim", "tree.topo", "Gbps 50", "Gbps 1e-30", ":4", "less than 1 b/s"),
        ("htsim", "tree.topo", "Radix_Down 2", "Radix_Down 3", ":4", "not a multiple"),
        ("htsim", "tree.topo", "Nodes 4", "Nodes 400000000", "", "reads at most"),
        ("htsim", "flows.cm", "Connections 2", "Connections 3", ":2", "the file has 2"),
        ("htsim", "flows.cm", "size 200000", "size 0", ":4", "sends until the simulation ends"),
        ("containerlab", "lab.clab.yml", "      kind: linux", "      kind: ${KIND}", ":9", "needs a default"),
        ("htsim", "flows.cm", "2 trigger 1", "2 trigger 8", ":5", "no line defines trigger 8"),
        ("containerlab", "lab.clab.yml", "alice:eth1", "alicia:eth1", ":12", "Did you mean 'alice'?"),
        ("containerlab", "lab.clab.yml", "name: lab", "name: " + "[" * 99, ":1", "nested deeper"),
        ("sonic", "db.json", '"tor"', '"tor" 1', ":4", "not valid JSON"),
        ("sonic", "db.json", '"tor"', "[" * 9999, ":4", "nested deeper"),
        ("sonic", "db.json", '"up"', '"down"', ": PORT|Ethernet0", "so is every other port"),
        ("sonic", "db.json", '"down"', '"off"', ": PORT|Ethernet12", "must be up or down"),
        ("sonic", "db.json", '"200000"', '"0"', ": BUFFER_POOL|in", "cannot hold one frame"),
        ("sonic", "db.json", '"-2"', '"half"', ": BUFFER_PROFILE|pg", "dynamic_th"),
    ],
    ids=lambda value: value[:20],
)
def test_refusal_names_the_place_and_the_cause(imported, tmp_path, kind, name, old, new, place, words):
    with pytest.raises(testbed.InputError) as refusal:
        imported(kind, changed(FILES[kind], name, old, new))
    assert str(refusal.value).startswith(f"{name}{place}: ")
    assert words in str(refusal.value)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES[kind])


@pytest.mark.parametrize("kind", FILES)
def test_files_that_are_not_its_own(cli, imported, tmp_path, kind):
    with (tmp_path / "vast").open("wb") as file:
        file.truncate(source.MOST_BYTES + 1)
    for name, words in (("vast", "larger than the limit"), ("gone", "No such file"), (".", "Is a directory")):
        with pytest.raises(testbed.InputError, match=words):
            cli("import", kind, name, "-o", "out.yaml")
    for other in sorted(FILES.keys() - {kind}):
        with pytest.raises(testbed.InputError):
            imported(kind, FILES[other])


def test_nothing_is_replaced_without_force(cli, imported, tmp_path):
    before = imported("containerlab", LAB).path.read_text()
    done = command("import", "containerlab", "lab.clab.yml", "-o", "out.yaml", "--hosts", 2, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), "--force" in done.stderr) == (2, 1, True)
    with pytest.raises(testbed.InputError, match="one of the files to import"):
        cli("import", "containerlab", "lab.clab.yml", "-o", "lab.clab.yml", "--force")
    assert [(tmp_path / name).read_text() for name in ("out.yaml", *LAB)] == [before, *LAB.values()]


@needs_samples
@pytest.mark.parametrize(
    ("kind", "names", "counts"),
    [
        ("hpcc", "hpcc/config.txt", "65 hosts, 1 switch, 65 links, 2 flows of 400 MB"),
        ("hpcc", "ns3-rdma/config.txt", "3 hosts, 1 switch, 3 links, 2 flows of 20 GB"),
        ("hpcc", "cdf/AliStorage2019.txt ns3-rdma/topology.txt", "3 hosts, 1 switch, 3 links, 200 flows"),
        ("htsim", "htsim/incast.cm htsim/leaf_spine_tiny.topo", "32 hosts, 6 switches, 40 links, 15 flows of 30 MB"),
        ("sonic", "sonic/s6000_config_db.json", "28 hosts, 1 switch"),
        ("containerlab", "containerlab/clos01.clab.yml", "2 hosts, 3 switches, 4 links"),
    ],
)
def test_real_files(cli, kind, names, counts):
    assert counts in cli("import", kind, *(SAMPLES / name for name in names.split()), "-o", "out.yaml")
    assert "is valid" in cli("validate", "out.yaml")
