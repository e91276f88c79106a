"""Only bandwidth shows these faults, as no static check runs."""

from collections import Counter

import pytest
from support.rehearsal import rehearse, write_inventory

from benchmarks.localisation import draw, score
from railcheck.judge.benchmark import PortPairs

PORT = "gpu03 mlx5_0"


@pytest.fixture
def cluster(tmp_path):
    return lambda nodes=8, leaves=2, **keys: write_inventory(
        tmp_path, nodes, leaves=leaves, gpus=False, **keys
    )


@pytest.mark.parametrize("direction", ["send", "receive", "both"])
@pytest.mark.parametrize(("nodes", "leaves"), [(3, 0), (8, 2)])
def test_a_slow_port_is_confirmed_and_its_partners_cleared(cluster, nodes, leaves, direction):
    run = rehearse(cluster(nodes, leaves), f"hca-slow@gpu03/mlx5_0:direction={direction}")
    assert run.summary() == [("hca-slow", "confirmed", PORT)]
    retests = [attempt for attempt in run.attempts if attempt.purpose == "retest"]
    # The port is proved on one benchmark. Only its partners repeat the other.
    assert {each.request.benchmark for each in retests if run.judged.grade(each) == "bad"} <= {"write"}
    assert retests[0].request.benchmark == "write"


def test_static_evidence_names_the_cause_even_with_two_nodes(cluster):
    run = rehearse(cluster(2, 0), "pcie-downtrain@gpu02/mlx5_1")
    assert run.summary() == [("pcie-downtrain", "confirmed", "gpu02 mlx5_1")]


def test_with_two_nodes_both_ends_are_named_and_the_finding_says_why(cluster):
    run = rehearse(cluster(2, 0), "hca-slow@gpu02/mlx5_1")
    assert run.summary() == [("link-slow", "suspected", "gpu[01-02] mlx5_1")]
    assert "With two nodes there is no third" in " ".join(run.findings[0].evidence)


def test_latency_that_only_the_fleet_shows_is_localised(cluster):
    run = rehearse(cluster(), "hca-latency@gpu03/mlx5_0:factor=0.7", series=("latency",))
    assert run.summary() == [("hca-slow", "confirmed", PORT)]


@pytest.mark.parametrize(("nodes", "fault"), [(8, "leaf-slow"), (12, "leaf-uplink-slow")])
def test_a_leaf_is_told_from_its_ports(cluster, nodes, fault):
    run = rehearse(cluster(nodes, nodes // 4), f"{fault}@gpu03/mlx5_0")
    assert run.summary() == [("leaf-slow", "confirmed", "switch leaf1-rail0")]


@pytest.mark.parametrize("daemon", [(), ("lldpad@gpu[01-40]",)])
def test_a_leaf_without_a_name_or_a_plan_is_told_from_its_ports(cluster, daemon):
    run = rehearse(cluster(40, 0), "unnamed-switch@gpu[01-40]", "leaf-slow@gpu40/mlx5_0", *daemon)
    [(cause, certainty, where)] = run.summary()
    chassis_id = run.judged.readiness.port(("gpu40", 0)).neighbour.chassis_id
    assert (cause, certainty, where) == ("leaf-slow", "confirmed", f"switch {chassis_id}")


def test_the_uplinks_of_two_leaves_cannot_be_told_apart(cluster):
    run = rehearse(cluster(), "leaf-uplink-slow@gpu03/mlx5_0")
    assert run.summary() == [("leaf-slow", "suspected", "switch leaf[1-2]-rail0")]


def test_undeclared_oversubscription_accuses_no_port(cluster):
    run = rehearse(cluster(16), "congestion@gpu03/mlx5_0:ratio=4")
    assert run.summary() == [("congestion", "suspected", "switch leaf[1-2]-rail0")]


def test_a_slow_path_between_two_good_ports_accuses_neither(cluster):
    run = rehearse(cluster(), "fabric-routing-collision@gpu[01,05]/mlx5_0")
    assert run.summary() == [("fabric-routing-collision", "suspected", "gpu[01,05] mlx5_0")]


def test_a_whole_rail_is_one_finding(cluster):
    run = rehearse(cluster(), "hca-slow@gpu[01-08]/mlx5_1")
    assert run.summary() == [("rail-slow", "confirmed", "rail mlx5_1; switch leaf[1-2]-rail1")]


def test_a_node_that_is_slow_on_every_rail_is_one_finding(cluster):
    run = rehearse(cluster(rails=3), *(f"hca-slow@gpu03/mlx5_{rail}" for rail in range(3)))
    assert run.summary() == [("node-slow", "confirmed", "gpu03")]


def test_both_ports_of_a_card_are_one_part(cluster):
    rails = [
        {"hca": f"mlx5_{n}", "netdev": f"eth{n + 2}", "subnet": f"10.{n}.0.0/16", "card": "a"} for n in (0, 1)
    ]
    run = rehearse(cluster(fabric={"rails": rails}), "pcie-downtrain@gpu03/mlx5_0")
    assert run.summary() == [("pcie-downtrain", "confirmed", "gpu03 mlx5_0, mlx5_1")]


def test_a_fault_behind_a_dead_partner_is_found(cluster):
    run = rehearse(cluster(6, 0), "node-unreachable@gpu04", "hca-slow@gpu03/mlx5_0:direction=send")
    assert run.summary() == [("hca-slow", "confirmed", PORT), ("node-unreachable", "confirmed", "gpu04")]
    assert run.failed


def test_an_error_message_alone_gives_only_a_suspicion(cluster):
    run = rehearse(cluster(2, 0), "mtu-path-too-small@gpu02/mlx5_0")
    assert [(finding.certainty, finding.where) for finding in run.findings] == [
        ("suspected", "gpu[01-02] mlx5_0")
    ]


def test_a_fluke_passes_flagged_when_the_same_pair_then_passes(cluster):
    run = rehearse(cluster(), "hca-slow@gpu03/mlx5_0:direction=send,attempts=1")
    assert (run.failed, run.findings) == ([], [])
    assert any(note.startswith("Passed on retest: 19") for check in run.checks for note in check.notes)


def test_a_fluke_stays_failed_when_an_error_counter_rose(cluster):
    run = rehearse(cluster(), "link-errors@gpu03/mlx5_0:direction=send,attempts=1")
    assert run.failed
    assert PORT.split()[0] in [part.node for finding in run.findings for part in finding.parts]


def test_many_suspects_share_the_rounds(cluster):
    run = rehearse(cluster(48, 4), "hca-slow@gpu[01,14,27,40]/mlx5_0", "hca-slow@gpu[02,15,28,41]/mlx5_1")
    assert Counter((f.cause, f.certainty) for f in run.findings) == {("hca-slow", "confirmed"): 8}
    assert run.retest_rounds(PortPairs) <= 3


@pytest.mark.parametrize("kind", ["steady", "shared rails", "marginal", "intermittent", "3 to 7 nodes"])
def test_a_slice_of_the_benchmark(kind):
    seeds = [seed for seed in range(100) if draw(kind, seed)[0] <= 20][: 12 if kind == "steady" else 5]
    total = sum((score(kind, seed) for seed in seeds), Counter())
    assert total["among suspects"] == total["failed a check"] > 0
    assert total["healthy confirmed"] == total["healthy rejected"] == total["over 6 rounds"] == 0
    assert kind != "steady" or total["named"] == total["faults"]


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("hca-slow@gpu03/mlx5_0:probability=0.4,direction=send", ("hca-slow", "confirmed", PORT)),
        ("hca-slow@gpu03/mlx5_0:probability=0.4,direction=receive", ("hca-slow", "confirmed", PORT)),
        ("leaf-slow@gpu03/mlx5_0:probability=0.4", ("leaf-slow", "confirmed", "switch leaf1-rail0")),
    ],
)
def test_a_soak_names_a_part_that_comes_and_goes(cluster, fault, finding):
    assert rehearse(cluster(), fault, series=("write", "soak"), soak_s=1800).summary() == [finding]


def test_one_bad_interval_of_a_soak_costs_no_retest_and_confirms_no_part(cluster):
    run = rehearse(cluster(), "hca-slow@gpu03/mlx5_0:attempts=1", series=("soak",), soak_s=1800)
    assert [certainty for _, certainty, _ in run.summary()] == ["suspected"]
    assert run.retest_rounds(PortPairs) == 0
