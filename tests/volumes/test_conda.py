"""`setup.conda`. The long tests need micromamba and conda-forge."""

import pytest

import testbed
from testbed.engines.volumes import conda
from testbed.errors import InputError, MachineError


@pytest.mark.parametrize("spec", ["ucx", "ucx>=1.20", "ucx=*", "--prefix=1", "other::ucx=1.20", "ucx=1.20 zlib=1"])
def test_a_package_needs_its_version_and_nothing_else(spec):
    with pytest.raises(InputError, match=r"setup.conda.0: .* is not a package with its version"):
        testbed.load({"topology": {}, "setup": {"conda": [spec]}})


def test_without_micromamba_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TESTBED_CACHE", str(tmp_path))
    monkeypatch.delenv("MAMBA_EXE", raising=False)
    with pytest.raises(MachineError, match=r"setup\.conda needs micromamba"):
        conda.environment(["zlib=1.3.1"], print)


def test_a_version_that_does_not_exist_is_named():
    with pytest.raises(InputError, match=r"zlib =1999 .*does not exist"):
        conda.environment(["zlib=1999"], print)


def test_its_python_is_the_one_that_imports(run):
    program = "import sys; print(sys.version_info[:2], sys.prefix, 'six' in sys.modules)"
    setup = {"conda": ["python=3.12", "six=1.17.0"], "imports": ["six"]}
    command = {"host": "h1", "run": ["with-conda", "warm-python", "-c", program]}
    result = run({"topology": {}, "setup": setup, "commands": [command]})
    assert result["commands.0.stdout"] == "(3, 12) /run/testbed/conda True\n"
