"""The run's own load never fails a healthy port."""

from support.rehearsal import rehearse, write_inventory
from support.runs import run

from railcheck.measure.readiness import Readiness

DUAL_PORT = [
    {"hca": f"mlx5_{rail}", "netdev": f"eth{rail + 2}", "subnet": f"10.{rail}.0.0/16", "gpu": rail // 2 * 2}
    | {"card": f"card{rail // 2}"}
    for rail in range(4)
]


def test_two_ports_per_card_are_accepted(tmp_path):
    assert run(write_inventory(tmp_path, fabric={"rails": DUAL_PORT})).exit_code == 0


def test_two_to_one_uplinks_are_accepted(tmp_path):
    done = run(write_inventory(tmp_path, nodes=8, leaves=2, fabric={"oversubscription": 2}))
    assert (done.exit_code, done.results["rounds"]["rdma"], done.results["rounds"]["retest"]) == (0, 8, 0)


def test_ports_of_one_card_would_fail_if_they_ran_together(tmp_path, monkeypatch):
    inventory = write_inventory(tmp_path, fabric={"rails": DUAL_PORT})
    monkeypatch.setattr("railcheck.measure.waves.Waves.split", lambda _, transfers: [transfers])
    assert rehearse(inventory).failed


def test_the_nodes_tell_which_ports_share_a_link(tmp_path):
    readiness: Readiness = rehearse(write_inventory(tmp_path, fabric={"rails": DUAL_PORT})).judged.readiness
    first, second, third, _ = (readiness.pcie_link(("gpu01", rail)) for rail in range(4))
    assert first == second != third
    assert first.startswith("0000:")


def test_the_optional_benchmarks_pass_and_can_fail(tmp_path):
    nccl = {"bin_dir": "/opt/nccl-tests/build", "osu_bw": "/opt/osu/osu_bw"}
    rdma = {"sweep": True, "cross_rail": True, "bidirectional": True}
    series = ("write", "sweep", "cross_rail", "soak", "mpi_host", "mpi_gpu")
    healthy = rehearse(write_inventory(tmp_path / "a", rdma=rdma, nccl=nccl), series=series, soak_s=120)
    assert {check.outcome for check in healthy.checks} == {"passed", "not_applicable"}
    faults = ("hca-slow@gpu01/mlx5_0", "mpi-slow@gpu03")
    faulty = rehearse(
        write_inventory(tmp_path / "b", rdma=rdma, nccl=nccl), *faults, series=series, soak_s=120
    )
    assert {check.id.partition("-")[0] for check in faulty.failed} == set(series)


def test_a_soak_is_judged_on_its_worst_interval(tmp_path):
    inventory = write_inventory(tmp_path)
    done = rehearse(
        inventory, "hca-slow@gpu01/mlx5_0:direction=send,attempts=1", series=("soak",), soak_s=600
    )
    assert [check.id for check in done.failed] == ["soak-expect_within_limits[gpu01-gpu02-mlx5_0]"]
    assert len(done.judged.attempts(done.failed[0].requests[0])) == 5
    assert " -D 60 -f 1 " in done.attempts[0].outputs["client"][1].command_line
