"""A mistake exits 4 with its cause, and measures nothing."""

import sys

import pytest
from support.rehearsal import write_inventory
from support.runs import command, run
from support.shared import CHECKOUT

PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-k", "no_such_test"], "the selection holds no test"),
        (["-k", "no_such_test", "-n", "2"], "the selection holds no test"),
        (["tests_rdma/test_nothing.py", "-n", "2"], "no test matches tests_rdma/test_nothing.py"),
        (["--nodes=gpu[03-05]"], "the inventory has no gpu05"),
        (["--fault=gremlins@gpu01"], "unknown cause 'gremlins'"),
        (["--soak=long"], "write it as 90s, 30m or 8h"),
        (["-p", "no:junitxml"], "railcheck writes its reports through that plugin"),
        (["-p", "no:terminal"], "railcheck writes its reports through that plugin"),
        (["--setup-only"], "try --setup-plan"),
        (["-n", "2", "--dist=each"], "once for each worker"),
        (["--resume=nowhere"], "SHA256SUMS is missing"),
    ],
)
def test_a_bad_option_is_refused(tmp_path, arguments, said):
    done = run(write_inventory(tmp_path), *arguments)
    assert (done.exit_code, done.folder.exists()) == (4, False), done.output
    assert said in done.output
    assert "Traceback" not in done.output


def test_a_bad_inventory_gets_file_line_key_and_fix(tmp_path):
    inventory = write_inventory(tmp_path)
    inventory.write_text("limts: {}\n" + inventory.read_text())
    done = run(inventory)
    assert done.exit_code == 4
    assert f"{inventory}:1: limts" in done.output
    assert "limits" in done.output


def test_a_fault_is_refused_on_a_real_cluster(tmp_path):
    done = run(write_inventory(tmp_path, transport={"command": ["false"]}), "--fault=port-down@gpu01")
    assert (done.exit_code, "--fault is for the simulator only" in done.output) == (4, True)


def test_an_earlier_run_is_never_overwritten(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/results.json").write_text("precious")
    done = command("demo", "--report-dir=old", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "old/results.json").read_text()) == (4, "precious")


@pytest.mark.parametrize("arguments", [["run"], ["frobnicate"], ["plan", "missing.yaml"]])
def test_a_bad_command_line_does_not_exit_as_an_interrupted_run(tmp_path, arguments):
    assert command(*arguments, cwd=tmp_path).returncode == 4


def test_a_suite_without_an_inventory_shows_the_right_command():
    done = command("tests_rdma", cwd=CHECKOUT, program=PYTEST)
    assert (done.returncode, "pytest --railcheck=FILE tests_rdma" in done.stdout) == (4, True)


def test_other_projects_load_only_the_entry_point(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_modules(pytestconfig):\n"
        "    ours = {name for name in sys.modules if name.startswith('railcheck')}\n"
        "    assert ours == {'railcheck', 'railcheck.plugin', 'railcheck.plugin.entry'}\n"
        "    assert not hasattr(pytestconfig.option, 'nodes')\n"
    )
    assert command(cwd=tmp_path, program=PYTEST).returncode == 0


def test_plan_shows_the_commands_and_limits_without_connecting(tmp_path):
    nccl = {"bin_dir": "/opt/tests", "env": {"HF_TOKEN": "hf_abcdef123456"}}
    inventory = write_inventory(tmp_path, nodes=5, transport={"command": ["touch", "connected"]}, nccl=nccl)
    done = command("plan", inventory, "--all", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "connected").exists()) == (0, False)
    assert "12 RDMA rounds and 9 NCCL rounds: about" in done.stdout
    assert "write bandwidth: at least 360 Gb/s (90% of 400 Gb/s" in done.stdout
    assert (
        "gpu05: ib_write_bw -d mlx5_1 -i 1 -p 18516 -F -x GID -s 1048576 -D 10 -q 4 --report_gbits gpu01"
        in (done.stdout)
    )
    assert "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1" in done.stdout
    assert "hf_abcdef123456" not in done.stdout
