"""An excuse covers only the part that it names."""

from xml.etree import ElementTree

import pytest
from support.lean_run import lean_run
from support.rehearsal import write_inventory
from support.runs import run

from railcheck.report.port_values import part_values

SLOW_CARD = "--fault=hca-slow@gpu01/mlx5_1"


def waived(folder, *waivers, nodes=6, **keys):
    excuse = {"check": "*", "reason": "on order", "owner": "ops", "expires": "2999-01-01"}
    return write_inventory(
        folder, nodes, expect={"gpus": 2}, waivers=[excuse | each for each in waivers], **keys
    )


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_naming_the_card_is_enough_and_shows_everywhere(tmp_path, workers):
    inventory = waived(tmp_path, {"check": "test_write", "nodes": "gpu01", "hca": "mlx5_1"})
    done = run(inventory, SLOW_CARD, *workers)
    assert (done.exit_code, done.findings, done.bundles) == (0, [], [])
    [finding] = done.results["waived_findings"]
    assert (finding["where"], done.results["usable_nodes"]) == ("gpu01 mlx5_1", "gpu[02-06]")
    said = f"HCA port is slow: gpu01 mlx5_1, serial {finding['parts'][0]['serial']}"
    assert all(said in text for text in (done.output, done.page, " ".join(done.signature.statements)))
    assert "<title>rehearsal: accepted, SIMULATED, WAIVERS" in (done.folder / "index.html").read_text()
    junit = ElementTree.parse(done.folder / "junit.xml")
    assert len(junit.findall(".//testcase")) == len(done.results["checks"])
    assert len(junit.findall(".//skipped[@type='pytest.xfail']")) == len(finding["checks"])
    assert junit.findall(".//failure") == []


@pytest.mark.parametrize(
    ("fault", "where"),
    [
        ("socket-fallback-no-devices@gpu02", "gpu02"),
        ("nccl-node-slow@gpu02", "gpu02"),
        ("gpudirect-slow@gpu02/mlx5_0:direction=receive", "gpu02 mlx5_0"),
        ("gpudirect-slow@gpu02/mlx5_1:direction=receive", "gpu02 mlx5_1"),
        ("nccl-node-slow@gpu01:factor=0.3", "gpu01"),
        ("socket-fallback-no-devices@gpu01", "gpu01"),
    ],
)
def test_no_second_fault_hides_behind_a_waived_one(tmp_path, fault, where):
    done = run(waived(tmp_path, {"nodes": "gpu01", "hca": "mlx5_1"}), SLOW_CARD, f"--fault={fault}")
    assert done.exit_code == 1
    assert (fault.partition("@")[0], where) in [(cause, place) for cause, _, place in done.findings]


def test_nor_behind_one_that_is_not_waived(tmp_path):
    faults = ("--fault=hca-slow@gpu01/mlx5_1:factor=0.7", "--fault=nccl-node-slow@gpu02:factor=0.3")
    done = run(waived(tmp_path), *faults)
    assert done.findings == [
        ("hca-slow", "confirmed", "gpu01 mlx5_1"),
        ("nccl-node-slow", "confirmed", "gpu02"),
    ]
    assert {len(job["subjects"]) for job in done.results["reduced_jobs"]} == {4}


@pytest.mark.parametrize("fault", ["hca-slow", "pcie-downtrain"])
def test_a_waiver_for_lldp_excuses_no_slow_card(tmp_path, fault):
    inventory = waived(tmp_path, {"check": "test_lldp_*", "nodes": "gpu01"})
    done = run(
        inventory, "-m", "not nccl", f"--fault={fault}@gpu01/mlx5_1", "--fault=lldp-no-neighbour@gpu01/mlx5_1"
    )
    assert (done.exit_code, done.findings) == (1, [(fault, "confirmed", "gpu01 mlx5_1")])


def test_the_healthy_partner_cannot_be_waived_in_its_place(tmp_path):
    done = run(waived(tmp_path, {"nodes": "gpu[02-06]"}), "-k", "test_write[", SLOW_CARD)
    assert (done.exit_code, done.checks(outcome="waived")) == (1, [])


def test_a_setting_is_waived_only_where_it_is_named(tmp_path):
    done = run(waived(tmp_path, {"nodes": "gpu01"}), "-k", "test_acs", "--fault=acs-enabled@gpu[01-02]")
    assert [done.outcomes[f"tests_fabric/test_pcie.py::test_acs[gpu0{n}]"] for n in (1, 2)] == [
        "waived",
        "failed",
    ]


def test_one_of_the_suspects_is_enough(tmp_path):
    done = run(waived(tmp_path, {"nodes": "gpu02"}, nodes=2), "-k", "test_write[", SLOW_CARD)
    assert (done.exit_code, done.results["waived_findings"][0]["certainty"]) == (0, "suspected")


@pytest.mark.parametrize(("waiver", "exit_code"), [({"nodes": "gpu[01-12]"}, 1), ({}, 0)])
def test_a_switch_needs_a_waiver_without_nodes(tmp_path, waiver, exit_code):
    done = run(
        waived(tmp_path, waiver, nodes=12, leaves=3), "-k", "test_write[", "--fault=leaf-slow@gpu01/mlx5_0"
    )
    assert done.exit_code == exit_code


@pytest.mark.parametrize(
    ("faults", "standing"),
    [
        (["hca-slow@gpu01/mlx5_0"], []),
        # The card shares failed checks with a fault that is not waived, so it is listed too.
        (["hca-slow@gpu01/mlx5_0", "mpi-slow@gpu01"], [("hca-slow", "gpu01 mlx5_0"), ("mpi-slow", "gpu01")]),
        (["nvlink-slow@gpu05", "mpi-slow@gpu06"], [("nvlink-slow", "gpu05"), ("mpi-slow", "gpu06")]),
    ],
)
def test_a_slow_mpi_hides_behind_no_other_fault(tmp_path, faults, standing):
    nccl = {"bin_dir": "/opt/nccl-tests/build", "osu_bw": "/opt/osu/osu_bw"}
    inventory = waived(tmp_path, {"nodes": "gpu01", "hca": "mlx5_0"}, nccl=nccl)
    results = lean_run(inventory, tmp_path / "run", [f"--fault={fault}" for fault in faults])
    assert [(finding.cause, finding.where) for finding in results.findings] == standing
    assert results.verdict == ("rejected" if standing else "accepted")


@pytest.mark.parametrize(
    ("on_port", "on_node"),
    [
        ("roce-traffic-class-wrong@gpu02/mlx5_0", "socket-fallback-no-devices"),
        ("nccl-hca-staged@gpu02/mlx5_0", "nccl-node-slow"),
        ("link-flap@gpu02/mlx5_0:factor=1", "nccl-node-slow"),
    ],
)
def test_a_nodes_fault_hides_behind_no_waived_port(tmp_path, on_port, on_node):
    inventory = waived(tmp_path, {"nodes": "gpu02", "hca": "mlx5_0"}, nodes=4, fabric={"traffic_class": 106})
    results = lean_run(inventory, tmp_path / "run", [f"--fault={on_port}", f"--fault={on_node}@gpu02"])
    assert results.verdict == "rejected"
    assert (on_node, "gpu02") in [(finding.cause, finding.where) for finding in results.findings]


def test_a_job_that_hangs_on_a_known_fault_is_no_finding_of_its_own(tmp_path):
    inventory = waived(tmp_path, nccl={"bin_dir": "/opt/nccl-tests/build", "osu_bw": "/opt/osu/osu_bw"})
    results = lean_run(inventory, tmp_path / "run", ["--fault=mtu-path-too-small@gpu05/mlx5_0"])
    assert [finding.cause for finding in results.findings] == ["mtu-path-too-small"]


def test_both_of_two_leaves_are_suspects(tmp_path):
    faults = ["--fault=leaf-uplink-slow@gpu05/mlx5_1:factor=0.2", "--fault=gpu-busy@gpu06"]
    results = lean_run(waived(tmp_path, leaves=2), tmp_path / "run", ["-k=test_write", *faults])
    assert results.findings[0].where == "switch leaf[1-2]-rail1"


def test_the_heat_maps_mark_a_waived_port_and_not_its_partners(tmp_path):
    inventory = waived(tmp_path, {"nodes": "gpu01", "hca": "mlx5_1"})
    results = lean_run(inventory, tmp_path / "run", ["-m=rdma", SLOW_CARD])
    marked = {str(port) for ports in part_values(results).values() for port in ports if not ports[port].ok}
    assert marked == {"gpu01 mlx5_1"}
