"""A part may have been mended without a trace, so a failure that is carried over gives no new bundle."""

import pytest
from support.lean_run import lean_run
from support.rehearsal import write_inventory

from railcheck.report.bundle_contents import deserves_bundle

SLOW_CARD = "--fault=hca-slow@gpu01/mlx5_1"
WAIVER = {"check": "*", "nodes": "gpu01", "reason": "on order", "owner": "ops", "expires": "2999-01-01"}


def four(folder, **keys):
    return write_inventory(folder, 4, expect={"gpus": 2}, **keys)


def bundled(results):
    return {finding.where: deserves_bundle(finding) for finding in results.findings}


def test_not_when_a_job_fails_today_for_another_reason(tmp_path):
    assert bundled(lean_run(four(tmp_path), tmp_path / "a", [SLOW_CARD])) == {"gpu01 mlx5_1": True}
    other = ["--fault=part-replaced@gpu03/mlx5_0", "--fault=hca-slow@gpu03/mlx5_0"]
    resumed = lean_run(four(tmp_path), tmp_path / "b", [f"--resume={tmp_path / 'a'}", *other])
    assert bundled(resumed) == {"gpu01 mlx5_1": False, "gpu03 mlx5_0": True}


@pytest.mark.parametrize(("arguments", "is_bundled"), [([], False), (["--nodes=gpu01"], True)])
def test_nor_when_its_waiver_ends_unless_it_is_measured_again(tmp_path, arguments, is_bundled):
    lean_run(four(tmp_path, waivers=[WAIVER]), tmp_path / "a", [SLOW_CARD])
    resumed = lean_run(four(tmp_path), tmp_path / "b", [f"--resume={tmp_path / 'a'}", SLOW_CARD, *arguments])
    assert bundled(resumed) == {"gpu01 mlx5_1": is_bundled}


def test_nor_when_it_is_waived_and_stands_for_checks_that_it_blocks(tmp_path):
    inventory = four(tmp_path, waivers=[WAIVER])
    first = lean_run(inventory, tmp_path / "a", ["-m=nccl", "--fault=nccl-wrong-values@gpu01"])
    resumed = lean_run(inventory, tmp_path / "b", [f"--resume={tmp_path / 'a'}", "-m=nccl"])
    assert (bundled(first), bundled(resumed)) == ({"gpu01": True}, {"gpu01": False})


def test_nor_when_a_job_of_today_names_another_part(tmp_path):
    lean_run(four(tmp_path), tmp_path / "a", [SLOW_CARD])
    other = ["--fault=node-rebooted@gpu03", "--fault=nccl-hca-staged@gpu03/mlx5_0"]
    resumed = lean_run(four(tmp_path), tmp_path / "b", [f"--resume={tmp_path / 'a'}", *other])
    assert bundled(resumed) == {"gpu01 mlx5_1": False, "gpu03 mlx5_0": False}
