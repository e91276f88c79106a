"""`discover` and then `run`, for real, on this machine. Its GPU is a capture."""

import os
import socket
import uuid

import pytest
import yaml
from support.processes import write_script
from support.runs import command, run
from support.shared import CHECKOUT


@pytest.fixture
def env(tmp_path):
    (tmp_path / "bin").mkdir()
    report = CHECKOUT / "tests/captures/gpu/smi-q.txt"
    write_script(tmp_path / "bin/nvidia-smi", f'[ "$*" != -q ] || cat "{report}"')
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "RAILCHECK_LOCK": f"test-{uuid.uuid4()}"}


@pytest.mark.parametrize(
    ("arguments", "transport", "nodes"),
    [
        (["--transport=local"], "local", socket.gethostname().partition(".")[0]),
        (["box", "--transport=local"], "local", "box"),
        (["box", "--transport=env 'WHO={name} #1'"], {"command": ["env", "WHO={name} #1"]}, "box"),
    ],
)
def test_a_run_reaches_the_nodes_as_discover_did(tmp_path, env, arguments, transport, nodes):
    done = command("discover", *arguments, cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout
    draft = yaml.safe_load((tmp_path / "site.yaml").read_text())
    assert (draft["transport"], draft["nodes"]) == (transport, [{"name": nodes}])
    assert "H100" in draft["expect"]["gpu_model"]

    ran = run(tmp_path / "site.yaml", "-k", "test_version or test_gpu_model or test_gpu_count", env=env)
    assert ran.results["verdict"] == "accepted", ran.output


def test_a_command_that_reaches_no_node_writes_nothing(tmp_path):
    done = command("discover", "box[1-2]", "--transport=no-such-program {name}", cwd=tmp_path)
    assert done.returncode == 10
    assert "Cannot start no-such-program" in done.stdout
    assert not (tmp_path / "site.yaml").exists()
