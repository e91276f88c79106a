import json
import re
from collections import Counter

from report import samples

from railcheck.report import allure_results


def written(results, folder):
    folder.mkdir(exist_ok=True)
    allure_results.complete(results, folder)
    files = [json.loads(path.read_text()) for path in folder.glob("*-result.json")]
    return {result["fullName"]: result for result in files}


def test_each_check_has_a_result_with_its_status(tmp_path):
    results = samples.with_dead_node(samples.downtrained())
    results.checks[0].outcome, results.checks[1].outcome = "waived", "not_applicable"
    statuses = Counter(result["status"] for result in written(results, tmp_path).values())
    assert statuses == {"passed": 249, "failed": 7, "broken": 75, "skipped": 2}


def test_a_failure_carries_its_finding_numbers_and_output(tmp_path):
    results = samples.downtrained()
    result = written(results, tmp_path)[results.findings[0].checks[0]]
    labels = {label["name"]: label["value"] for label in result["labels"]}
    assert (labels["parentSuite"], labels["suite"]) == ("rdma", "gpu02")
    assert "PCIe link trained down: gpu03 mlx5_4" in result["statusDetails"]["message"]
    assert "under the limit" in result["statusDetails"]["trace"]
    excluded = {parameter["name"]: parameter["excluded"] for parameter in result["parameters"]}
    assert excluded == {"subject": False, "measured": True, "limit": True}
    assert (tmp_path / result["attachments"][0]["source"]).read_text().startswith("$ ib_write_bw")


def test_categories_follow_the_findings_kind(tmp_path):
    found = written(samples.with_dead_node(samples.downtrained()), tmp_path).values()
    messages = [result["statusDetails"]["message"] for result in found if result["status"] != "passed"]
    counts = {
        category["name"]: sum(bool(re.fullmatch(category["messageRegex"], message)) for message in messages)
        for category in json.loads((tmp_path / "categories.json").read_text())
    }
    assert counts == {"hardware": 8, "configuration": 0, "setup": 74}


def test_history_follows_a_check_across_runs_but_not_into_a_rehearsal(tmp_path):
    runs = samples.run(2), samples.run(2, seed=1), samples.run(2).model_copy(update={"simulated": True})
    first, second, rehearsal = (
        {name: result["historyId"] for name, result in written(run, tmp_path / str(index)).items()}
        for index, run in enumerate(runs)
    )
    assert first == second
    assert len(set(first.values()) | set(rehearsal.values())) == 2 * len(first)


def test_text_from_nodes_stays_text(tmp_path):
    found = written(samples.hostile().model_copy(update={"simulated": True}), tmp_path).values()
    assert not any("<img" in result.get("descriptionHtml", "") for result in found)
    lines = (tmp_path / "environment.properties").read_text("ascii").splitlines()
    properties = dict(line.split("=", 1) for line in lines)
    assert properties["Verdict"] == "rejected SIMULATED PARTIAL INTERRUPTED"
    assert "key" not in properties
    assert properties["Cluster"].endswith(r"\\u0041 key=../\u00e9\ud83d\ude00pod-a")
