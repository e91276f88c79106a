"""The GPU load as a node gets it, as far as that goes without a GPU."""

import shutil
import subprocess

import pytest
from support.machine import require
from support.pythons import python36

from railcheck.burn.script import kernels, script
from railcheck.tools import burn

ARCHITECTURES = (80, 86, 87, 89, 90, 100, 103, 110, 120)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", kernels())
def test_every_kernel_assembles_without_spills(tmp_path, name, architecture):
    require(shutil.which("ptxas"), "no ptxas on PATH")
    (tmp_path / "kernel.ptx").write_text(kernels()[name])
    flags = f"--gpu-name=sm_{architecture}", "--warn-on-spills", "--warning-as-error"
    done = subprocess.run(["ptxas", *flags, "kernel.ptx"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has a driver")
def test_under_the_oldest_python_it_says_that_there_is_no_driver():
    require(python36(), "no python3.6 on PATH or in pyenv")
    argv = [python36(), *burn.argv("burn", 0, 10)[1:]]
    done = subprocess.run(argv, input=script(), capture_output=True, text=True)
    stop = burn.parse(done.stdout).first(burn.Stopped)
    assert (done.stderr, stop.kind) == ("", "lacking")
    assert "libnvidia-ml.so.1" in stop.message
