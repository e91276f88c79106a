"""A verdict for each node, the scheduler's commands, and --idle."""

import pytest
from support.lean_run import lean_run
from support.rehearsal import write_inventory
from support.runs import run as run_command

SLURM = {"launcher": "slurm", "bin_dir": "/opt/nccl-tests/build"}
PODS = {"transport": {"kubernetes": {"image": "tools:1"}}, "nccl": {}}


@pytest.fixture
def run(tmp_path):
    def run(*faults, arguments=(), **keys):
        path = write_inventory(tmp_path, 6, **{"expect": {"gpus": 2}, "nccl": SLURM} | keys)
        return lean_run(path, tmp_path / "run", ["--simulate", *(f"--fault={f}" for f in faults), *arguments])

    return run


def not_accepted(results):
    return {name: own.verdict for name, own in results.node_verdicts.items() if own.verdict != "accepted"}


def loaded(results):
    return {subject.node for each in results.measurements for subject in each.subjects}


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("hca-slow@gpu03/mlx5_1", "rejected"),
        ("port-down@gpu03/mlx5_1", "rejected"),
        ("pcie-downtrain@gpu03/mlx5_1", "rejected"),
        ("mtu-mismatch-hosts@gpu03/mlx5_1", "rejected"),
        ("gpu-ecc-errors@gpu03/gpu1", "rejected"),
        ("nccl-node-slow@gpu03", "rejected"),
        ("node-unreachable@gpu03", "incomplete"),
        ("sudo-missing@gpu03", "incomplete"),
    ],
)
def test_a_bad_partner_costs_no_other_node_its_acceptance(run, fault, verdict):
    results = run(fault)
    assert not_accepted(results) == {"gpu03": verdict}
    assert results.usable_nodes == "gpu[01-02,04-06]"
    assert "\n" not in results.node_verdicts["gpu03"].reason


def test_a_selection_that_never_looked_at_the_gpus_clears_no_node(run):
    results = run("gpu-slow@gpu03/gpu1", arguments=["-m", "rdma"])
    assert (results.verdict, results.usable_nodes, results.scheduler_commands) == ("accepted", "", [])
    assert set(not_accepted(results).values()) == {"incomplete"}


def test_nodes_that_were_left_out_say_so(run):
    excluded = [{"nodes": "gpu06", "reason": "on loan"}]
    results = run(arguments=["--nodes=gpu[01-04]"], excluded=excluded)
    assert not_accepted(results) == {"gpu05": "not_tested", "gpu06": "excluded"}


@pytest.mark.parametrize(
    ("keys", "out", "back"),
    [({}, "NodeName=gpu03 State=DRAIN", "State=UNDRAIN"), (PODS, "kubectl cordon gpu03", "kubectl uncordon")],
)
def test_the_commands_take_out_only_the_rejected_node_and_say_how_to_undo_it(run, keys, out, back):
    why_out, take_out, why_back, bring_back = run("hca-slow@gpu03/mlx5_1", **keys).scheduler_commands
    assert (out in take_out, back in bring_back, "gpu03" in bring_back) == (True, True, False)
    assert "To undo" in why_out
    assert "To undo" in why_back


def test_no_command_drains_most_of_a_cluster(run):
    [line] = run("iommu-translating@gpu[01-06]").scheduler_commands
    assert line.startswith("# 6 nodes are rejected")


def test_a_waiver_for_one_node_of_a_shared_finding_keeps_that_node_in_service(run):
    waiver = {"check": "*", "nodes": "gpu01", "reason": "later", "owner": "ops", "expires": "2099-01-01"}
    results = run("version-mismatch@gpu[01,04]", waivers=[waiver])
    assert (not_accepted(results), results.usable_nodes) == ({"gpu04": "rejected"}, "gpu[02-03,05-06]")
    assert results.node_verdicts["gpu01"].reason.startswith("under a waiver")


def test_the_nodes_of_a_faulty_leaf_are_not_accepted_however_it_is_spelt(tmp_path):
    path = write_inventory(
        tmp_path, 8, leaves=2, gpus=False, fabric={"link_layer": "infiniband", "mtu": 4096}
    )
    plan = tmp_path / "cabling.csv"
    plan.write_text(plan.read_text().replace("leaf", "LEAF").replace("Eth1/", ""))
    results = lean_run(path, tmp_path / "run", ["--fault=switch-link-errors@gpu01/mlx5_1"])
    assert results.usable_nodes == "gpu[05-08]"


def test_an_idle_run_is_judged_again_without_the_nodes_that_it_left_alone(tmp_path):
    inventory = write_inventory(tmp_path, 4, expect={"gpus": 2}, nccl=SLURM)
    first = run_command(inventory, "--idle", "--fault=slurm-allocated@gpu03")
    again = run_command(inventory, f"--rejudge={first.folder}")
    assert (again.exit_code, again.outcomes) == (first.exit_code, first.outcomes), again.output
    assert again.results["node_verdicts"] == first.results["node_verdicts"]


@pytest.mark.parametrize(
    ("fault", "keys"),
    [
        ("slurm-allocated@gpu03", {}),
        ("slurm-allocated@gpu03", {"nccl": {"launcher": "direct"}}),
        ("gpu-busy@gpu03/gpu1", {}),
        ("gpus-held-by-pod@gpu03", PODS),
    ],
)
def test_idle_leaves_a_node_in_use_alone_and_accepts_the_rest(run, fault, keys):
    results = run(fault, arguments=["--idle"], **keys)
    assert (results.verdict, not_accepted(results)) == ("accepted", {"gpu03": "not_tested"})
    assert loaded(results) == {"gpu01", "gpu02", "gpu04", "gpu05", "gpu06"}


def test_idle_still_rejects_a_free_node_that_is_faulty(run):
    results = run("slurm-allocated@gpu03", "gpu-slow@gpu05/gpu1", arguments=["--idle"])
    assert not_accepted(results) == {"gpu03": "not_tested", "gpu05": "rejected"}


def test_a_job_that_lands_on_a_node_that_could_not_be_held_ends_its_load(run):
    results = run("slurm-job-lands@gpu03:after_s=30", arguments=["--idle"])
    assert results.node_verdicts["gpu03"].verdict == "not_tested"
    jobs = [each for each in results.measurements if each.suite == "nccl"]
    assert jobs
    assert not [job for job in jobs if any(subject.node == "gpu03" for subject in job.subjects)]


@pytest.mark.parametrize("fault", ["slurm-allocated@gpu[01-03]", "tool-missing@gpu[01-03]:tool=sinfo"])
def test_idle_without_a_free_node_or_a_scheduler_tests_nothing(tmp_path, fault):
    inventory = write_inventory(tmp_path, 3, nccl=SLURM | {"login_node": "gpu01"})
    done = run_command(inventory, "--idle", f"--fault={fault}")
    assert (done.exit_code, done.results["measurements"]) == (10, [])
    assert {own["verdict"] for own in done.results["node_verdicts"].values()} == {"not_tested"}


def test_x_ends_the_load_at_the_first_failure(tmp_path):
    done = run_command(write_inventory(tmp_path), "-x", "--fault=pcie-downtrain@gpu03/mlx5_1")
    assert (done.exit_code, done.results["measurements"]) == (1, [])
    assert "stopping after 1 failures" in done.output
