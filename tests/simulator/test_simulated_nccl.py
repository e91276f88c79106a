import pytest

from railcheck.measure.launchers import Job, launcher_for
from railcheck.remote.protocol import Batch, Command
from railcheck.tools import nccl_log, nccl_tests, nvidia_smi, osu

RING = {"NCCL_ALGO": "Ring", "NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": "/dev/stderr"}
PAIR = ("n1", "n2")


def launch(cluster, nodes, program="all_reduce_perf", env=RING, **options):
    argv = nccl_tests.argv(f"/opt/{program}", first_bytes=2**20, last_bytes=2**33)
    return launcher_for(cluster.model.inventory, cluster).run([Job(nodes, argv, 8, env, **options)])[0]


def output_of(*args, **options):
    return launch(*args, **options).outputs["job"][1]


def busbw(*args, **options):
    rows = [line.split() for line in output_of(*args, **options).stdout.splitlines() if line[0] == " "]
    return float(rows[-1][7])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, 480),
        ({"expect": {"nvls": False}}, 370),
        ({"profile": "hgx-a100"}, 235),
        ({"profile": "hgx-b200"}, 700),
        ({"profile": "pcie", "expect": {"gpus": 8}}, 20),
    ],
)
def test_one_node_reaches_its_platforms_figure(simulate, keys, expected):
    assert busbw(simulate(**keys), ("n1",), env={}) == pytest.approx(expected, rel=0.02)


def test_a_ring_is_held_to_the_rails_and_a_tree_is_not(simulate):
    cluster = simulate(fabric={"oversubscription": 2}, leaves="aabb")
    assert busbw(cluster, ("n1", "n2", "n3", "n4")) == pytest.approx(380, rel=0.02)
    assert busbw(cluster, PAIR, env={}) > 440
    assert busbw(cluster, PAIR, "alltoall_perf_mpi") == pytest.approx(0.85 * 50 * 15 / 8, rel=0.02)


def test_the_slowest_port_sets_the_pace_until_it_is_left_out(simulate):
    cluster = simulate("pcie-downtrain@n2/mlx5_4")
    others = nccl_log.hca_list((f"mlx5_{n}", 1) for n in (0, 1, 2, 3, 5, 6, 7, 99))
    assert busbw(cluster, PAIR) == pytest.approx(102, rel=0.02)
    assert busbw(cluster, PAIR, env=RING | {"NCCL_IB_HCA": others}) == pytest.approx(332, rel=0.02)


def test_a_node_can_be_slow_only_in_company(simulate):
    cluster = simulate("nccl-node-slow@n2")
    assert [busbw(cluster, nodes) for nodes in (("n2",), PAIR)] == pytest.approx([370, 190], rel=0.02)


def test_the_log_shows_each_hosts_own_hcas_and_gpudirect(simulate):
    node_env = {"n1": {"NCCL_IB_HCA": "=mlx5_1:1"}, "n2": {"NCCL_IB_HCA": "^mlx5_0"}}
    output = output_of(simulate("peermem-missing@n2"), PAIR, node_env=node_env, thin=nccl_log.THIN)
    first, second = nccl_log.parse(output.stderr).hosts.values()
    assert (first.hcas, first.gdrdma) == (("mlx5_1:1",), True)
    assert (len(second.hcas), second.gdrdma) == (7, False)


def test_a_node_without_devices_falls_back_to_tcp_and_exits_0(simulate):
    output = output_of(simulate("socket-fallback-no-devices@n2"), PAIR)
    assert output.ok
    assert nccl_log.parse(output.stderr).transport == "socket"


def test_a_build_without_mpi_prints_a_table_per_process(simulate):
    assert output_of(simulate("nccl-tests-without-mpi@n1"), PAIR).stdout.count("Avg bus bandwidth") == 16


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("memlock-limit@n2", "ibv_reg_mr_iova2 failed"),
        ("miscabled-rail@n2", "ibv_modify_qp failed"),
        ("mtu-path-too-small@n2", "status=12"),
        ("fabric-manager-not-running@n2", "system not yet initialized"),
        ("gpu-missing@n2", "8 requested but only 7"),
        ("nccl-wrong-values@n2", "FAILED"),
        ("tool-missing@n2:tool=nccl-tests", "could not access"),
        ("benchmark-hangs@n2", "time limit for job execution has been reached"),
    ],
)
def test_failures_are_in_the_tools_words(simulate, fault, words):
    output = output_of(simulate(fault), PAIR)
    assert output.exit_code
    assert words in output.text


def test_the_launcher_meets_refused_logins(simulate):
    assert launch(simulate("launcher-ssh@n2"), PAIR).launch_error[0] == "launcher-ssh"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("mpirun -np 3 --host n1:2,n2:1 hostname", "n1\nn1\nn2\n"),
        ("mpirun -np 3 --host n1,n2 hostname", "not enough slots"),
        ("mpirun --nonesuch hostname", 'unknown option "--nonesuch"'),
        ("mpirun --mca pml ob1 --mca pml ucx hostname", "listed multiple times"),
        ("mpirun --host elsewhere hostname", "unable to reliably start"),
    ],
)
def test_mpirun_reads_its_command_line(simulate, run, command, words):
    assert words in run(simulate(), "n1", *command.split()).text


def test_osu_bw_runs_behind_the_library_path_wrapper(simulate):
    cluster = simulate("mpi-slow@n3", nccl={"mpi_home": "/opt/hpcx/ompi"})
    jobs = [Job(nodes, osu.argv(cuda=True), site_mpi=True) for nodes in (PAIR, ("n3", "n4"))]
    launched = launcher_for(cluster.model.inventory, cluster).run(jobs)
    reports = [osu.parse(job.outputs["job"][1].stdout) for job in launched]
    assert [report.gbps for report in reports] == pytest.approx([388, 194], rel=0.04)


def test_a_sampler_left_running_sees_the_job(simulate):
    cluster = simulate()
    cluster.exchange({"n1": Batch(serve={"samples": Command((*nvidia_smi.SAMPLE_ARGV, "-lms", "500"), 600)})})
    launch(cluster, ("n1",))
    output = cluster.exchange({"n1": Batch(collect_s=0)})["n1"].outputs["samples"]
    assert output.problem == "stopped"
    assert {sample.generation for sample in nvidia_smi.parse_samples(output.stdout)} == {1, 5}
