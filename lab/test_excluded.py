"""A cluster is accepted without a node that is down, and the node is brought in later."""

EXCLUDED = [{"nodes": "node3", "reason": "dead on arrival"}]


def test_a_guest_that_was_down_joins_by_resuming(lab):
    with lab.cut_off("node3"):
        without = lab.railcheck(excluded=EXCLUDED)

    assert (without.verdict, without.results["partial"]) == (("accepted", 0), False)
    assert without.results["excluded"] == [{"node": "node3", "reason": "dead on arrival"}]
    assert without.results["coverage"]["nodes"] == {"measured": 2, "declared": 3}

    whole = lab.railcheck(f"--resume={without.folder}")

    assert (whole.verdict, whole.results["partial"]) == (("accepted", 0), False)
    assert whole.results["coverage"]["nodes"] == {"measured": 3, "declared": 3}
    fresh = [each for each in whole.results["measurements"] if each["run"] is None]
    assert fresh
    assert all("node3" in {subject["node"] for subject in each["subjects"]} for each in fresh)
