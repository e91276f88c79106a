"""The manual's site file, with the real fio on disks that the kernel holds to a rate."""

import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[1] / "docs/site-benchmarks.md"
USUAL_MIB_S, SLOW_MIB_S = 100, 50
FINDING = ("disk-slow", "confirmed", {("node2", None)})


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Both rates meet this contract, so only the fleet and the baseline can tell them apart."""
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    path = tmp_path_factory.mktemp("site") / "test_disk.py"
    path.write_text(example.replace("= 3000", "= 10").replace("--runtime=10", "--runtime=3"))
    tolerances = {"fleet_tolerance_pct": {"node": 25}, "baseline_tolerance_pct": {"node": 25}}
    return {"site_checks": [str(path)], "limits": tolerances}


def test_a_slow_disk_is_found_and_a_busy_node_is_spared(lab, keys):
    with lab.disks(node1=USUAL_MIB_S, node2=USUAL_MIB_S, node3=USUAL_MIB_S):
        healthy = lab.railcheck("-m", "site", **keys)
        with lab.allocation("node3", user="nobody"):
            busy = lab.railcheck("-m", "site", **keys)
    with lab.disks(node1=USUAL_MIB_S, node2=SLOW_MIB_S, node3=USUAL_MIB_S):
        slow = lab.railcheck("-m", "site", f"--baseline={healthy.folder}", **keys)

    assert healthy.verdict == ("accepted", 0)
    assert healthy.outcomes("test_disk_read_near_fleet") == ["passed"] * 3

    assert busy.outcomes("test_disk_read") == ["passed", "passed", "not_checked"]
    assert [each["subjects"][0]["node"] for each in busy.scheduled()] == ["node1", "node2"]

    assert slow.findings() == [FINDING]
    assert slow.outcomes("test_disk_read_near_fleet") == ["passed", "failed", "passed"]
    assert "in the baseline" in slow.checks("test_disk_read")[1]["message"]
    assert [each["purpose"] for each in slow.results["measurements"]].count("retest") == 1
    assert "MB/s" in (slow.folder / "index.html").read_text().partition('id="heat-maps"')[2]
