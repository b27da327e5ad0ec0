"""`warm-python` behaves as `python3` does, and has the modules of `setup.imports` already."""

import pytest

import testbed
from testbed.errors import InputError

# It prints all that a program takes over from whatever starts it.
SURROUNDINGS = """
import os, resource, sys
print(__name__, sys.argv[1:], sys.path[:2], os.getcwd(), os.uname().nodename, os.getuid(), os.getgid(), os.umask(0))
print([os.readlink(f"/proc/self/ns/{kind}") for kind in ("net", "mnt", "ipc")], os.listdir("/proc/self/fd"))
print(os.environ["NOTE"], resource.getrlimit(resource.RLIMIT_NOFILE), sys.stdin.read(), os.read(7, 9))
print("to stderr", file=sys.stderr)
sys.exit(3)
"""
EACH_WAY = """
umask 027; ulimit -n 99; mkdir -p /tmp/here; cd /tmp/here; echo "$PROGRAM" >program.py; exec 7</dev/zero
echo input | $PYTHON program.py a '' 'b c'; echo $?
echo input | $PYTHON -m program -x; echo $?
echo input | $PYTHON -c "$PROGRAM" é; echo $?
$PYTHON -c 'import os; os.kill(os.getpid(), 10)'; echo $?
"""
SIGNALLED = """
warm-python -c 'import signal, time; signal.signal(15, lambda *_: exit(print("told"))); time.sleep(9)' &
sleep 1; kill $!; wait $!; echo $?
warm-python -c 'import time; time.sleep(2); print("outlived")' &
sleep 1; kill -9 $!; sleep 3
"""
IS_WARM = "import sys; print(getattr(sys.modules.get('tempfile'), 'tempdir', 'cold'))"


@pytest.fixture(scope="module")
def result(run):
    env = {"PROGRAM": SURROUNDINGS, "NOTE": "a=b", "PYTHONPATH": "/mine"}
    compared = {"host": "h2", "user": "nobody", "run": EACH_WAY}
    commands = [
        {"name": "cold", "env": env | {"PYTHON": "python3"}, **compared},
        {"name": "warm", "env": env | {"PYTHON": "warm-python"}, "after": ["cold"], **compared},
        {"name": "signalled", "host": "h1", "run": SIGNALLED},
        {"name": "imported", "host": "h1", "run": ["warm-python", "-c", IS_WARM]},
        {"name": "with-options", "host": "h1", "run": ["warm-python", "-B", "-c", IS_WARM]},
        {"name": "built", "host": "h1", "run": "cat note"},
    ]
    setup = {"imports": ["tempfile"], "env": {"NOTE": "early"}, "build": "echo $NOTE >note"}
    return run({"topology": {}, "setup": setup, "commands": commands})


def test_a_program_finds_what_it_would_under_python3(result):
    assert result["commands.cold.stdout"].count("a=b (99, 99) input") == 3
    for stream in ("stdout", "stderr"):
        assert result[f"commands.warm.{stream}"] == result[f"commands.cold.{stream}"]


def test_signals_reach_the_program(result):
    assert result["commands.signalled.stdout"] == "told\n0\n"


def test_the_modules_are_there_unless_python_is_given_options(result):
    assert (result["commands.imported.stdout"], result["commands.with-options.stdout"]) == ("None\n", "cold\n")


def test_the_build_step_has_its_variables(result):
    assert result["commands.built.stdout"] == "early\n"


def test_a_missing_module_is_named(tmp_path):
    with pytest.raises(
        InputError, match=r"setup.imports failed.*\nabsent: ModuleNotFoundError: No module named 'absent'$"
    ):
        testbed.run(
            {"topology": {}, "setup": {"imports": ["absent"]}, "commands": [{"host": "h1", "run": "true"}]}, tmp_path
        )


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ({"imports": ["torch; rm"]}, "setup.imports.0: 'torch; rm' cannot name a Python module"),
        ({"env": {"A": "1"}}, "setup.env: this has no effect without"),
        ({"build": "true", "env": {"A-B": "1"}}, "setup.env.A-B: 'A-B' cannot name a variable"),
    ],
)
def test_refusals(setup, words):
    with pytest.raises(InputError, match=words):
        testbed.load({"topology": {}, "setup": setup})
