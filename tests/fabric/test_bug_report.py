"""The shell script that fetches NVIDIA's bug report, run by a real shell on a stand-in."""

import os
import subprocess

import pytest
from support.static_suite import roce

from railcheck.judge.facts import Node, keys
from railcheck.judge.records import NodeRecord
from railcheck.measure.rma_logs import dossier_batch


@pytest.mark.parametrize(("exit_code", "returned"), [(0, b"report"), (1, b"")])
def test_no_file_is_left_on_the_node(tmp_path, exit_code, returned):
    inventory, scratch, stand_in = roce(1), tmp_path / "tmp", tmp_path / "nvidia-bug-report.sh"
    scratch.mkdir()
    stand_in.write_text(
        f"#!/bin/sh\necho running\nprintf report > nvidia-bug-report.log.gz\nexit {exit_code}\n"
    )
    stand_in.chmod(0o755)
    batch = dossier_batch(Node(inventory, inventory.nodes["gpu01"], NodeRecord()), gpu_report=True)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "TMPDIR": str(scratch)}
    done = subprocess.run(batch.run[keys.BUG_REPORT].argv, env=env, cwd=scratch, capture_output=True)
    assert (done.returncode, done.stdout, list(scratch.iterdir())) == (exit_code, returned, [])
