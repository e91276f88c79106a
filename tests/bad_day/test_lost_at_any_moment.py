"""On the simulator, a node dies after every third of its exchanges in turn, wherever the tools are."""

from itertools import count

import pytest
from support.lean_run import lean_run
from support.rehearsal import write_inventory

WAYS = {
    "direct-and-incast": {"nccl": {"launcher": "direct"}, "rdma": {"incast": True}},
    "container": {"container": {"runtime": "docker", "image": "tools:1"}, "nccl": {}},
    "kubernetes": {"transport": {"kubernetes": {"image": "tools:1"}}, "nccl": {}},
}


@pytest.mark.parametrize("keys", WAYS.values(), ids=WAYS)
def test_it_is_named_alone_and_what_was_measured_is_kept(tmp_path, keys):
    inventory = write_inventory(tmp_path, 4, 1, expect={"gpus": 2}, **keys)
    whole = lean_run(inventory, tmp_path / "whole", ["--simulate"])
    kept = []
    for after in count(1, 3):
        fault = f"--fault=node-unreachable@gpu02:after={after}"
        results = lean_run(inventory, tmp_path / f"run{after}", ["--simulate", fault])
        if results.verdict == "accepted":
            assert results.counts == whole.counts, "it was accepted before its work was done"
            break
        assert results.verdict == "incomplete"
        assert [(each.cause, each.where) for each in results.findings] == [("node-unreachable", "gpu02")]
        kept.append(sum(each.ok and each.subjects[0].node == "gpu02" for each in results.measurements))
    assert kept == sorted(kept)
    assert kept[-1] > 10
