"""Hashed fabrics, whole leaves, many to one and storage HCAs, through the shipped suites."""

from collections import Counter

import pytest
from support.lean_run import lean_run
from support.reading_results import checks, findings
from support.rehearsal import rehearse, write_inventory
from support.runs import run as run_command

from benchmarks import hashed_fabric
from railcheck.measure import waves

LOSSLESS = {"expect": {"qos": {"pfc": [3], "trust": "dscp"}}, "rdma": {"incast": True}}
STORAGE = {"other_hcas": [{"hca": "mlx5_9", "netdev": "eth9", "rate_gbps": 200, "bandwidth": True}]}


@pytest.fixture
def run(tmp_path):
    def run(*faults, nodes=12, leaves=3, arguments=(), name="run", **keys):
        path = write_inventory(tmp_path, nodes, leaves=leaves, gpus=False, **keys)
        return lean_run(path, tmp_path / name, [*(f"--fault={fault}" for fault in faults), *arguments])

    return run


def test_full_leaves_with_four_queue_pairs_fail_a_healthy_hashed_fabric(tmp_path, monkeypatch):
    monkeypatch.setattr(waves, "_HASHED_LOAD", 1)
    path = write_inventory(tmp_path, 64, leaves=2, gpus=False, rdma={"hashed_queue_pairs": 1})
    rehearsal = rehearse(path, series=("write",))
    grades = [rehearsal.judged.grade(each) for each in rehearsal.attempts if each.purpose == "scheduled"]
    assert grades.count("bad") > len(grades) / 3


@pytest.mark.parametrize("seed", [0, 3])
def test_healthy_hashed_clusters_are_accepted(seed):
    assert hashed_fabric.healthy(seed)["accepted"]


@pytest.mark.parametrize("seed", range(4))
def test_a_leaf_that_lacks_an_eighth_of_its_uplinks_is_named(seed):
    score = hashed_fabric.lacking_an_eighth(seed)
    assert score["named"]
    assert score["alone"] or score["of_two"]


def test_rounds_do_not_grow_with_the_cluster(run):
    small, large = (run(nodes=n, leaves=n // 8, name=str(n), **LOSSLESS) for n in (32, 96))
    assert (small.rounds, small.flow_rounds) == (large.rounds, large.flow_rounds)


def test_an_undeclared_oversubscription_is_congestion(run):
    results = run("congestion@gpu03/mlx5_1", nodes=24)
    assert findings(results) == [("congestion", "suspected", "switch leaf1-rail1")]


def test_a_slow_port_does_not_accuse_its_leaf(run):
    results = run("hca-slow@gpu03/mlx5_1:factor=0.1")
    assert findings(results) == [("hca-slow", "confirmed", "gpu03 mlx5_1")]
    assert [check.outcome for check in checks(results, "test_leaf_load")] == ["passed"]


def test_leaves_that_nothing_shows_are_listed_as_not_loaded(run):
    results = run(
        "lldp-no-neighbour@gpu[01-40]/mlx5_0", "lldp-no-neighbour@gpu[01-40]/mlx5_1", nodes=40, leaves=0
    )
    [check] = checks(results, "test_leaf_load")
    assert check.not_made
    assert "neither LLDP nor a cabling plan" in check.message


def test_mended_uplinks_are_loaded_again_on_resume(run, tmp_path):
    first = run("switch-link-down@gpu03/mlx5_1", nodes=24, name="first")
    assert findings(first) == [("switch-link-down", "suspected", "switch leaf1-rail1")]
    resume = [f"--resume={tmp_path / 'first'}"]
    assert findings(run(nodes=24, arguments=resume, name="second")) == findings(first)
    assert run(nodes=24, arguments=[*resume, "--nodes=gpu03"], name="third").verdict == "accepted"


@pytest.mark.parametrize("nodes", [3, 5, 6, 13])
def test_every_port_sends_and_receives_in_many_to_one(run, nodes):
    results = run(nodes=nodes, leaves=0, **LOSSLESS)
    loads = [each.subjects for each in results.measurements if each.benchmark == "incast"]
    assert results.verdict == "accepted"
    assert Counter(ends[-1] for ends in loads) == dict.fromkeys(
        {end for ends in loads for end in ends[:-1]}, 1
    )
    assert len(loads) == 2 * nodes
    assert results.flow_rounds <= 6


def test_many_to_one_is_off_by_default(run):
    assert [check.message for check in checks(run(), "test_incast")] == ["rdma.incast is off"]


@pytest.mark.parametrize(
    ("fault", "certainty", "where"),
    [
        ("ecn-off@gpu03/mlx5_1", "confirmed", "gpu03 mlx5_1"),
        ("ecn-off@gpu03/mlx5_1:at=sender", "confirmed", "gpu03 mlx5_1"),
        ("ecn-off@gpu03/mlx5_1:at=receiver", "confirmed", "gpu03 mlx5_1"),
        ("ecn-off@gpu03/mlx5_1:at=switch", "suspected", "switch leaf1-rail1"),
        ("roce-flow-control-off@gpu03/mlx5_1", "confirmed", "gpu03 mlx5_1"),
        ("roce-flow-control-off@gpu03/mlx5_1:at=switch", "suspected", "switch leaf1-rail1"),
        ("incast-slow@gpu03/mlx5_1", "suspected", "gpu03 mlx5_1"),
        ("hca-slow@gpu03/mlx5_1", "confirmed", "gpu03 mlx5_1"),
        ("hca-slow@gpu03/mlx5_1:factor=0.1", "confirmed", "gpu03 mlx5_1"),
        ("port-down@gpu03/mlx5_1", "confirmed", "gpu03 mlx5_1"),
        ("leaf-slow@gpu03/mlx5_1", "confirmed", "switch leaf1-rail1"),
        ("node-unreachable@gpu03", "confirmed", "gpu03"),
    ],
)
def test_under_many_to_one_a_fault_is_one_finding_at_its_end(run, fault, certainty, where):
    assert findings(run(fault, **LOSSLESS)) == [(fault.partition("@")[0], certainty, where)]


def test_excluding_a_dead_node_needs_no_further_load(run, tmp_path):
    run("node-unreachable@gpu03", name="first", **LOSSLESS)
    excluded = [{"nodes": "gpu03", "reason": "dead"}]
    again = run(arguments=[f"--rejudge={tmp_path / 'first'}"], excluded=excluded, **LOSSLESS)
    assert again.verdict == "accepted"


def test_senders_too_slow_to_congest_prove_nothing(run):
    slow = "hca-slow@gpu[01-04]/mlx5_1:factor=0.2,direction=send"
    results = run(slow, nodes=4, leaves=0, **LOSSLESS)
    outcomes = {check.outcome for check in checks(results, "test_congestion_control") if "mlx5_1" in check.id}
    assert outcomes == {"not_checked"}


def test_on_infiniband_only_the_sum_is_judged(run):
    fabric = {"link_layer": "infiniband", "mtu": 4096, "rails": [{"hca": "mlx5_0"}, {"hca": "mlx5_1"}]}
    results = run("incast-slow@gpu02/mlx5_0", nodes=4, leaves=0, fabric=fabric, rdma={"incast": True})
    assert findings(results) == [("incast-slow", "suspected", "gpu02 mlx5_0")]
    assert [check.outcome for check in checks(results, "test_flow_control")] == ["not_applicable"]


def test_a_storage_hca_that_asks_for_it_is_held_to_its_own_rate(run):
    assert {check.limit for check in checks(run(fabric=STORAGE, name="sound"), "test_other_hcas")} == {180}
    results = run("hca-slow@gpu03/mlx5_9:factor=0.1", fabric=STORAGE)
    assert findings(results) == [("hca-slow", "confirmed", "gpu03 mlx5_9")]
    assert results.coverage.hcas.measured == results.coverage.hcas.declared


def test_the_reports_show_these_loads(tmp_path):
    path = write_inventory(tmp_path, 8, leaves=2, gpus=False, fabric=STORAGE, **LOSSLESS)
    faults = [
        "hca-slow@gpu03/mlx5_9:factor=0.1",
        "ecn-off@gpu01/mlx5_0:at=switch",
        "switch-link-down@gpu05/mlx5_1",
    ]
    run = run_command(path, "-n", "2", *(f"--fault={fault}" for fault in faults))
    assert {cause for cause, _, _ in run.findings} == {"hca-slow", "ecn-off", "switch-link-down"}
    assert "Failed: gpu03 mlx5_9" in run.page
    assert len(run.bundles) == 1


@pytest.mark.parametrize("fault", ["ip-address-wrong@gpu02/mlx5_0", "slurm-allocated@gpu02"])
def test_a_resumed_run_loads_no_leaf_through_a_port_that_has_become_unfit(run, tmp_path, fault):
    run()
    results = run(fault, name="again", arguments=[f"--resume={tmp_path / 'run'}", "--nodes=gpu05"])
    fresh = {subject for each in results.measurements if each.run is None for subject in each.subjects}
    assert results.verdict != "accepted"
    assert ("gpu02", "mlx5_0") not in {(subject.node, subject.hca) for subject in fresh}
