"""NVL72 racks, B300 and mixed fleets, on the simulator."""

import pytest
import yaml
from support import static_suite
from support.lean_run import lean_run
from support.platforms import b300, mixed, racks
from support.reading_results import causes_and_places, checks

from railcheck.bringup.discover import run as discovery
from railcheck.inventory.load import load
from railcheck.inventory.model import InventoryError
from railcheck.inventory.ranges import fold
from railcheck.simulator.cluster import SimulatedCluster

B200 = {"name": "b[1-3]", "profile": "hgx-b200"}
STORAGE = {
    "name": "s1",
    "expect": {"gpus": 0},
    "fabric": {"rate_gbps": 200, "rails": [], "other_hcas": [{"hca": "mlx5_0", "netdev": "eth2"}]},
}
FAST = {"name": "b[1-3]", "profile": "hgx-b300", "fabric": {"rate_gbps": 800}}
FLEETS = {
    "one-rack": racks,
    "four-racks": lambda folder: racks(folder, 4),
    "gb300": lambda folder: racks(folder, 2, 3, profile="gb300-nvl72", rate_gbps=800),
    "two-devices-a-gpu": lambda folder: racks(folder, 1, 3, profile="gb300-nvl72", devices=8),
    "b300": b300,
    "h100-with-b200": lambda folder: mixed(folder, B200),
    "h100-with-b300-and-storage": lambda folder: mixed(folder, FAST, STORAGE),
}


def run(path, *faults, arguments=(), name="run"):
    return lean_run(
        path, path.parent / name, ["--simulate", *(f"--fault={each}" for each in faults), *arguments]
    )


def draft(path, *faults):
    truth, output = load(path), path.parent / "site.yaml"
    request = discovery.prepare(fold(truth.nodes), {}, output, force=True)
    assert discovery.discover(SimulatedCluster(truth, faults=faults), request, lambda _: None) == 0
    return output


def hardware(inventory):
    return {
        name: (
            inventory.platform_of(name).profile,
            inventory.nvlink_domains.get(node.nvlink_domain),
            [(port.hca, port.rate_gbps, port.gpus, port.pcie, port.gpu_pcie) for port in node.rails],
        )
        for name, node in inventory.nodes.items()
        if node.expect.gpus
    }


@pytest.mark.parametrize("fleet", FLEETS)
def test_a_healthy_fleet_is_accepted_from_discover_on(tmp_path, fleet):
    path = FLEETS[fleet](tmp_path)
    drafted = draft(path)
    assert hardware(load(drafted)) == hardware(load(path))
    assert "Nodes that differ" not in drafted.read_text()

    results = run(drafted)
    assert (results.verdict, results.partial, causes_and_places(results)) == ("accepted", False, [])
    assert results.coverage.hcas.measured == results.coverage.hcas.declared


@pytest.mark.parametrize(
    ("fault", "cause", "where"),
    [
        ("nvlink-clique-split@gpu03", "nvlink-clique-split", "gpu03"),
        ("nvlink-clique-split@gpu[07-08]", "nvlink-clique-split", "gpu[07-08]"),
        ("imex-down@gpu03", "imex-down", "gpu03"),
        ("imex-down@gpu[01-05]", "imex-down", "gpu[01-05]"),
        ("nvlink-fallback@gpu03", "nvlink-fallback", "gpu03"),
        ("nvlink-fallback@gpu[01-06]", "nvlink-fallback", "NVLink domain a"),
        ("nvlink-slow@gpu08", "nvlink-slow", "gpu08"),
        ("nvlink-tray-slow@gpu08", "nvlink-slow", "gpu08"),
        ("nvlink-tray-slow@gpu08:factor=0.88", "nvlink-slow", "gpu08"),
        ("nvlink-switch-slow@gpu08", "nvlink-switch-slow", "NVLink domain b"),
        ("nvlink-down@gpu03/gpu1", "nvlink-down", "gpu03 GPU 1"),
        ("fabric-state-bad@gpu03/gpu1", "fabric-state-bad", "gpu03 GPU 1"),
        ("hca-slow@gpu03/mlx5_1", "hca-slow", "gpu03 mlx5_1"),
        ("node-unreachable@gpu03", "node-unreachable", "gpu03"),
    ],
)
def test_a_fault_in_a_rack_is_one_finding(tmp_path, fault, cause, where):
    assert causes_and_places(run(racks(tmp_path, 2, 6), fault)) == [(cause, where)]


def test_a_sound_tray_between_two_slow_ones_is_not_blamed(tmp_path):
    results = run(racks(tmp_path, 1, 8), "nvlink-tray-slow@gpu[02,04]")
    assert causes_and_places(results) == [("nvlink-slow", "gpu02"), ("nvlink-slow", "gpu04")]
    assert "on 6 of its 8 nodes it reaches" in checks(results, "test_nvlink_domain")[0].message


def test_a_slow_switch_tray_accuses_no_node_even_without_the_domains_job(tmp_path):
    results = run(racks(tmp_path, 1, 6), "nvlink-switch-slow@gpu01", arguments=["-k", "test_node"])
    assert causes_and_places(results) == [("nvlink-switch-slow", "NVLink domain a")]
    assert results.usable_nodes == ""


def test_domains_run_side_by_side_and_jobs_across_them_follow_the_partition(tmp_path):
    results = run(racks(tmp_path, 2, 2))
    starts = [each.started for each in results.measurements if each.benchmark == "domain_all_reduce"]
    assert starts == [starts[0]] * 2
    assert checks(results, "test_cluster")[0].limit == 0.8 * 200
    assert checks(results, "test_site_settings")[0].limit == pytest.approx(0.85 * 0.8 * 400)


@pytest.mark.parametrize(
    ("launcher", "faults", "verdict", "causes"),
    [
        ("slurm", [], "accepted", []),
        ("mpirun", [], "incomplete", ["imex-not-started"]),
        ("direct", [], "incomplete", ["imex-not-started"]),
        ("slurm", ["imex-down@gpu02"], "incomplete", ["imex-down"]),
    ],
)
def test_imex_that_is_started_for_each_job(tmp_path, launcher, faults, verdict, causes):
    nccl = {"launcher": launcher, "bin_dir": "/opt/nccl-tests/build"}
    results = run(racks(tmp_path, 1, 4, expect={"imex": "per_job"}, nccl=nccl), *faults)
    assert (results.verdict, [cause for cause, _ in causes_and_places(results)]) == (verdict, causes)


def test_the_direct_launcher_also_catches_the_fallback(tmp_path):
    results = run(racks(tmp_path, 1, 4, nccl={"launcher": "direct"}), "nvlink-fallback@gpu02")
    assert causes_and_places(results) == [("nvlink-fallback", "gpu02")]


def test_a_rack_that_is_declared_as_loose_nodes_is_not_accepted_whole(tmp_path):
    path = racks(tmp_path, 1, 3)
    truth, document = load(path), yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(document | {"expect": {"nvlink_domain_nodes": None}}))
    fleet = static_suite.run_on(SimulatedCluster(truth), load(path)).fleet
    assert list(fleet.nvlink_domains.undeclared()) == [["gpu01", "gpu02", "gpu03"]]


def test_an_800g_port_is_held_to_its_rate_from_gpu_memory_and_to_pcie_from_the_host(tmp_path):
    results = run(b300(tmp_path), "hca-slow@gpu03/mlx5_2:factor=0.7")
    assert causes_and_places(results) == [("hca-slow", "gpu03 mlx5_2")]
    assert {round(check.limit) for check in checks(results, "test_gpudirect")} == {720}
    assert {round(check.limit) for check in checks(results, "test_write")} == {403}


def test_data_direct_has_its_own_acs_bits_and_needs_a_perftest_that_has_it(tmp_path):
    path = racks(tmp_path, 1, 3, profile="gb300-nvl72", rate_gbps=800)
    results = run(path, "acs-enabled@gpu02/mlx5_1")
    assert causes_and_places(results) == [("data-direct-acs", "gpu02")]
    assert "needs ReqRedir-" in results.findings[0].evidence[0]


@pytest.mark.parametrize("entry", [B200, {"name": "b[1-3]", "expect": {"gpu_model": "B200"}}])
def test_a_slow_b200_among_h100s_is_held_to_its_own_figure(tmp_path, entry):
    results = run(mixed(tmp_path, entry), "nvlink-slow@b2:factor=0.65")
    assert causes_and_places(results) == [("nvlink-slow", "b2")]
    pairs = [{subject.node[0] for subject in check.subjects} for check in checks(results, "test_pair")]
    assert sorted(map(sorted, pairs)) == [["b"], ["b"], ["g"], ["g"]]


def test_a_fast_port_is_not_cleared_by_a_slower_partner(tmp_path):
    results = run(mixed(tmp_path, FAST), "gpudirect-slow@b2/mlx5_1:factor=0.7")
    assert causes_and_places(results) == [("gpudirect-slow", "b2 mlx5_1")]
    assert checks(results, "test_cluster")[0].limit == 0.8 * 100


def test_a_node_that_is_alone_of_its_kind_is_held_to_the_slower_port(tmp_path):
    lone = {"name": "s1", "expect": {"gpus": 0}, "fabric": {"rate_gbps": 200}}
    results = run(mixed(tmp_path, lone), "hca-slow@s1/mlx5_1")
    assert causes_and_places(results) == [("hca-slow", "s1 mlx5_1")]
    limits = {(check.limit, "s1" in check.id) for check in checks(results, "test_write")}
    assert limits == {(360, False), (180, True)}


def test_an_entrys_looser_limit_stands_beside_the_verdict_and_in_the_history(tmp_path):
    fault = "nvlink-slow@b2:factor=0.8"
    first = run(mixed(tmp_path, B200 | {"name": "b2"}), fault)
    path = mixed(tmp_path, B200 | {"name": "b2", "limits": {"nccl_node_busbw": 500}})
    again = run(path, arguments=[f"--rejudge={tmp_path / 'run'}"], name="again")
    assert (first.verdict, again.verdict) == ("rejected", "accepted")
    terms = [term.text for term in again.loose_terms]
    assert "On b2, limits.nccl_node_busbw is 500; the default is 630." in terms
    assert any("limits.nccl_node_busbw was 630 and is 500 for b2" in text for text in terms)


def test_hardware_that_no_profile_fits_is_not_held_to_anothers_figure(tmp_path):
    results = run(mixed(tmp_path, {"name": "x1", "expect": {"gpu_model": "H800"}}))
    assert (results.verdict, causes_and_places(results)) == ("incomplete", [("limit-missing", "the cluster")])


def test_another_vendors_gpu_is_told_that_it_is_unsupported(tmp_path):
    path = mixed(tmp_path)
    assert causes_and_places(run(path, "gpu-unsupported@gpu02")) == [("gpu-unsupported", "gpu02")]
    assert "does not support AMD's GPUs" in draft(path, "gpu-unsupported@gpu[01-04]").read_text()


@pytest.mark.parametrize("fault", ["gpu-missing@gpu02", "driver-not-loaded@gpu02", "node-unreachable@gpu02"])
def test_discover_does_not_take_a_faulty_node_for_another_kind_or_domain(tmp_path, fault):
    path = racks(tmp_path, 2, 3)
    assert hardware(load(draft(path, fault))) == hardware(load(path))


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"name": "t[01-19]", "profile": "gb200-nvl72"}, "at most 18 nodes. Give each entry its rack"),
        ({"name": "b1", "profile": "hgx-b900"}, r"nodes\[1\].profile: .* is not a profile"),
        ({"name": "b1", "fabric": {"traffic_class": 96}}, "traffic_class holds for the whole cluster"),
        ({"name": "b1", "fabric": {"link_layer": "ib"}}, "4200 is not an RDMA MTU"),
        (
            {"name": "b1", "fabric": {"rails": [{"hca": "mlx5_0"}]}},
            r"nodes\[1\].fabric.rails\[0\]: an Ethernet",
        ),
        ({"name": "b1", "fabric": {"rails": [{"hca": "-x"}]}}, "cannot be a name"),
        ({"name": "b1", "limits": {"evidence_age_days": 9}}, "holds for the whole run"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place(tmp_path, entry, said):
    with pytest.raises(InventoryError, match=said):
        load(mixed(tmp_path, entry))
