"""The readers and the programs for the nodes, under a real arm64 Python."""

import subprocess
import sys

import pytest
from support.machine import require
from support.pythons import python_arm64
from support.shared import CHECKOUT

from railcheck.burn.script import collective_script

READ_ALL = """
import importlib, pathlib, sys
for module, function, name in zip(*[iter(sys.argv[1:])] * 3):
    parse = getattr(importlib.import_module("railcheck.tools." + module), function)
    print(parse(pathlib.Path(name).read_text()))
"""
CAPTURES = [
    ("nvidia_smi", "parse", "captures/gpu/smi-q.txt"),
    ("lscpu", "parse", "captures/node/lscpu.txt"),
    ("ip", "parse_interfaces", "captures/node/ip-addr.json"),
    ("lldpd", "parse", "captures/node/lldpctl-json0.txt"),
    ("dmidecode", "parse_dimms", "samples/node/dmidecode-memory.txt"),
    ("clock", "parse_chrony", "samples/node/chronyc.txt"),
]


@pytest.fixture
def arm64():
    require(python_arm64(), "run .ci/arm64-python")
    return python_arm64()


def run(*argv, stdin=""):
    env = {"PYTHONPATH": str(CHECKOUT / "src"), "PYTHONHASHSEED": "0", "PATH": "/usr/bin:/bin"}
    return subprocess.run(argv, input=stdin, env=env, cwd=CHECKOUT / "tests", capture_output=True, text=True)


def test_the_readers_give_what_they_give_here(arm64):
    words = [word for capture in CAPTURES for word in capture]
    there, here = (run(python, "-c", READ_ALL, *words) for python in (arm64, sys.executable))
    assert run(arm64, "-c", "import platform; print(platform.machine())").stdout == "aarch64\n"
    assert (there.stdout, there.stderr) == (here.stdout, "")
    assert here.stdout.count("\n") == len(CAPTURES)


def test_the_collective_program_starts_and_says_what_it_lacks(arm64):
    done = run(arm64, "-", "id", "--deadline=20", stdin=collective_script())
    assert '"lacking"' in done.stdout, done.stderr
