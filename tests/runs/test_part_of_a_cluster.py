"""Dead and excluded nodes."""

import pytest
from support.rehearsal import write_inventory
from support.runs import run

DEAD = "--fault=node-unreachable@gpu[03,06]"
EXCLUDED = [{"nodes": "gpu[03,06]", "reason": "dead on <b>arrival</b>"}]


def eight(folder, **keys):
    return write_inventory(folder, 8, leaves=2, expect={"gpus": 2}, **keys)


@pytest.fixture(scope="module")
def first_day(tmp_path_factory):
    return run(eight(tmp_path_factory.mktemp("first-day")), DEAD, "--soak=1m")


def test_the_first_day_gives_a_figure_for_the_sound_nodes_and_no_pass(first_day):
    assert first_day.findings == [("node-unreachable", "confirmed", "gpu[03,06]")]
    assert [(len(job["subjects"]), job["ok"]) for job in first_day.results["reduced_jobs"]] == [(6, True)] * 5
    [cluster] = first_day.checks("test_cluster", "not_checked")
    assert "on 6 of its 8 nodes it reaches" in cluster["message"]
    assert "Cluster-wide jobs on 6 of 8 nodes: all_reduce busbw" in first_day.output


def test_excluding_the_dead_needs_no_further_load(first_day, tmp_path):
    done = run(eight(tmp_path, excluded=EXCLUDED), f"--rejudge={first_day.folder}")
    assert (done.exit_code, done.results["partial"]) == (0, False)
    assert done.results["excluded"] == [
        {"node": n, "reason": "dead on <b>arrival</b>"} for n in ("gpu03", "gpu06")
    ]
    assert done.results["coverage"]["nodes"] == {"measured": 6, "declared": 8}
    said = "The verdict covers 6 of 8 nodes. Left out: gpu[03,06] (dead on <b>arrival</b>)."
    assert said in done.output
    assert said in done.page
    assert "<b>arrival" not in (done.folder / "index.html").read_text()
    signature = done.signature
    assert signature.heading == "Acceptance"
    assert signature.statements[0].startswith("6 of 8 nodes of rehearsal are accepted")
    assert f"Exclusions: {said}" in signature.statements


def test_an_excluded_node_is_never_contacted_and_comes_in_with_resume(tmp_path):
    without = run(eight(tmp_path / "without", excluded=EXCLUDED), DEAD)
    assert without.exit_code == 0
    assert not [path for path in without.folder.glob("evidence/*/*") if path.stem in ("gpu03", "gpu06")]
    whole = run(eight(tmp_path / "whole"), f"--resume={without.folder}")
    assert (whole.exit_code, whole.results["excluded"], whole.results["loose_terms"]) == (0, [], [])
    assert all("gpu03" in str(each["subjects"]) or "gpu06" in str(each["subjects"]) for each in whole.fresh)


def test_a_fault_among_the_sound_nodes_is_found_beside_a_dead_one(tmp_path):
    done = run(eight(tmp_path), "-m", "nccl", DEAD, "--fault=nccl-node-slow@gpu07")
    assert ("nccl-node-slow", "confirmed", "gpu07") in done.findings


@pytest.mark.parametrize(
    ("excluded", "arguments", "said"),
    [
        ([{"nodes": "gpu09", "reason": "dead"}], [], "'gpu09' is not under nodes"),
        ([{"nodes": "gpu[01-08]", "reason": "dead"}], [], "every node is excluded"),
        ([{"nodes": "gpu03"}], [], "reason"),
        (EXCLUDED, ["--nodes=gpu03"], "lists gpu03 under `excluded`"),
    ],
)
def test_a_mistake_in_an_exclusion_is_named(tmp_path, excluded, arguments, said):
    done = run(eight(tmp_path, excluded=excluded), *arguments)
    assert (done.exit_code, said.replace("'", "") in done.output.replace("'", "").replace('"', "")) == (
        4,
        True,
    )
