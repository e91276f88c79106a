"""A default that has changed since a baseline was taken does not keep it from being used."""

import json

from support.rehearsal import write_inventory
from support.runs import run


def test_a_job_that_has_become_smaller_is_compared_with_a_note(tmp_path):
    inventory = write_inventory(tmp_path, nodes=2, expect={"gpus": 2})
    selection = ("-k", "test_all_gather or test_reduce_scatter")
    old = run(inventory, *selection)
    curve = next(each["curve"] for each in old.results["measurements"] if each["benchmark"] == "all_gather")
    size_bytes, busbw = curve[-1]
    curve.append([2 * size_bytes, busbw])
    (old.folder / "results.json").write_text(json.dumps(old.results))
    done = run(inventory, *selection, f"--baseline={old.folder}")
    note = f"The job ended at 4096 MiB, and at 8192 MiB in the baseline {old.folder.name}"
    assert set(done.outcomes.values()) == {"passed"}
    assert [check["name"] for check in done.checks() if "baseline" in str(check["notes"])] == [
        "test_all_gather"
    ]
    assert note in " ".join(done.output.split())
