"""Installed copies run from anywhere, with the checkout's test ids."""

import json
import site
import subprocess
import sys
import venv

import pytest
from support.runs import command
from support.shared import CHECKOUT


def wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True, capture_output=True
    )
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo_from_another_folder(tmp_path, source):
    environment = tmp_path / "env"
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", source(tmp_path)], check=True)
    # The dependencies are borrowed, as installing them again would take a minute.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "conftest.py").write_text("raise RuntimeError('the conftest of another project')")
    arguments = ("demo", "--report-dir=run", "--nodes=gpu[01-02]")
    done = command(*arguments, cwd=elsewhere, program=[environment / "bin/railcheck"])

    assert done.returncode == 0, done.stdout
    assert (packages / "railcheck/suites/tests_rdma").is_dir()
    checks = json.loads((elsewhere / "run/results.json").read_text())["checks"]
    assert {check["suite"] for check in checks if check["outcome"] == "passed"} == {
        "fabric",
        "gpu",
        "rdma",
        "nccl",
    }
    assert "tests_rdma/test_bandwidth.py::test_write[gpu01-gpu02-mlx5_4]" in {check["id"] for check in checks}
