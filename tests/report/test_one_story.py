"""Every format gives the same counts."""

import html
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

from support.machine import require
from support.rehearsal import write_inventory
from support.runs import run

WAIVER = {"check": "test_ecc", "nodes": "gpu01", "reason": "agreed", "owner": "ops", "expires": "2099-01-01"}
FAULTS = ("pcie-downtrain@gpu03/mlx5_1", "gpu-ecc-errors@gpu01/gpu1", "sudo-missing@gpu04")


def rendered_by_allure(results, report):
    allure = shutil.which("allure")
    require(allure, "needs Allure's command on PATH (npm: allure-commandline)")
    offline = os.environ | {"ALLURE_NO_ANALYTICS": "1"}
    subprocess.run([allure, "generate", results, "-o", report], check=True, env=offline)
    return lambda widget: json.loads((report / f"widgets/{widget}.json").read_text())


def test_the_counts_are_equal_in_all_formats(tmp_path):
    inventory = write_inventory(tmp_path, 5, expect={"gpus": 2}, waivers=[WAIVER])
    done = run(inventory, *(f"--fault={each}" for each in FAULTS))
    counts = Counter(done.outcomes.values())
    order = ("passed", "failed", "not_checked", "waived", "not_applicable")
    assert all(counts[outcome] for outcome in order)
    words = [f"{counts[outcome]:,} {outcome.replace('_', ' ')}" for outcome in order]
    sentence, skipped = ", ".join(words), counts["waived"] + counts["not_applicable"]

    assert done.results["counts"] == counts
    assert sentence in done.output
    assert " · ".join(words) in done.page

    tests_page = html.unescape((done.folder / "tests.html").read_text())
    filters = re.findall(r'<span class="\w+">(\d+) ([a-z ]+),?</span>', tests_page)
    assert f'<p id="counts">{sentence}</p>' in tests_page
    assert {word.replace(" ", "_"): int(count) for count, word in filters} == counts

    suite = ElementTree.parse(done.folder / "junit.xml").find("testsuite")
    totals = [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")]
    assert totals == [counts.total(), counts["failed"], counts["not_checked"], skipped]
    assert suite.find("properties/property[@name='checks']").get("value") == sentence

    widget = rendered_by_allure(done.folder / "allure-results", tmp_path / "allure-report")
    statistic = widget("summary")["statistic"]
    totals = [statistic[key] for key in ("total", "passed", "failed", "broken", "skipped")]
    assert totals == [counts.total(), counts["passed"], counts["failed"], counts["not_checked"], skipped]
    assert {"name": "Checks", "values": [sentence]} in widget("environment")
