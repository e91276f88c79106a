"""What a release wrote opens in every later one. The files under tests/formats are never regenerated."""

import json
import shutil

import pytest
from support.runs import command, run
from support.shared import CHECKOUT


@pytest.fixture(params=sorted((CHECKOUT / "tests/formats").iterdir()), ids=lambda folder: folder.name)
def released(request, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "released")
    shutil.unpack_archive(folder / "run.zip", folder / "run")
    return folder


def checks_then(released):
    return json.loads((released / "run/results.json").read_text())["checks"]


def test_its_inventory_and_site_checks_run_under_the_same_ids(released):
    now = run(released / "inventory.yaml")
    assert now.exit_code == 0
    assert now.outcomes.keys() >= {check["id"] for check in checks_then(released)}


def test_its_run_is_judged_again_with_the_same_ids_outcomes_and_finding(released):
    then = json.loads((released / "run/results.json").read_text())
    now = run(released / "inventory.yaml", f"--rejudge={released / 'run'}")
    assert now.outcomes.items() >= {check["id"]: check["outcome"] for check in then["checks"]}.items()
    (part,), (then_part,) = (results["findings"][0]["parts"] for results in (now.results, then))
    assert part.items() >= then_part.items()


def test_its_run_can_be_resumed_compared_and_serve_as_a_baseline(released):
    old = released / "run"
    now = run(released / "inventory.yaml", f"--resume={old}", "--nodes=gpu02", f"--baseline={old}")
    assert now.exit_code == 0
    assert command("compare", old, now.folder, cwd=released).returncode == 0
