"""The applications of docs/applications.md. test_bundled.py holds each to its scenario's `expect` list."""

import platform

import pytest

import testbed

# For each scenario, a command that must move RoCE, and the port of its host.
APPLICATIONS = {
    "torch-train": ("train:mpirun", "h1:leaf1"),
    "imb-incast": ("imb", "h1:leaf1"),
    "ucx-perftest": ("far", "h1:leaf1"),
    "fi-pingpong": ("far-large", "h1:leaf1"),
    "qperf": ("far", "h1:home"),
    "nvme-incast": ("fio", "h2:leaf1"),
    "valkey-shared-class": ("read", "h4:leaf1"),
}
# Intel's MPI needs both of these.
DEMANDING = """
#include <infiniband/verbs.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
    unsigned cpu = 9;
    unsigned long began = __builtin_ia32_rdtscp(&cpu);
    usleep(1000);
    printf("%lu us on CPU %u, ", ((unsigned long)__builtin_ia32_rdtscp(&cpu) - began) / 1000, cpu);
    puts(ibv_create_cq(ibv_open_device(*ibv_get_device_list(NULL)), 262144, NULL, NULL, 0) ? "made" : "refused");
}
"""


def outputs(result):
    return {path.name: path.read_bytes() for path in (result.folder / "output").iterdir()}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_it_repeats_exactly_and_its_bytes_are_roce(run, tmp_path, name):
    command, port = APPLICATIONS[name]
    first, second = run(name), testbed.run(name, tmp_path, engine="guest")
    assert (first.problems, first.data, outputs(first)) == ([], second.data, outputs(second))
    assert first[f"commands.{command}.roce_bytes"] > 0
    # Its launcher and its handshakes use TCP, which takes less than this.
    assert first[f"ports.{port}.tx_bytes"] - first[f"ports.{port}.tx_roce_bytes"] < 50_000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="rdtscp is an instruction of x86")
def test_hosts_have_rdtscp_and_large_completion_queues(run):
    build = ["sh", "-c", 'echo "$0" | gcc -x c - -libverbs', DEMANDING]
    result = run({"topology": {}, "setup": {"build": build}, "commands": [{"host": "h1", "run": "./a.out"}]})
    assert result["commands.0.stdout"] == "1000 us on CPU 0, made\n"
