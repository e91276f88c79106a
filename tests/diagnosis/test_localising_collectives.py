from support.rehearsal import rehearse, write_inventory

from railcheck.judge.benchmark import Groups


def test_a_failed_group_is_bisected_to_its_node(tmp_path):
    run = rehearse(write_inventory(tmp_path, nodes=16), "nccl-node-slow@gpu11", series=("cluster",))
    assert run.summary() == [("nccl-node-slow", "confirmed", "gpu11")]
    assert run.retest_rounds(Groups) <= 4 + 3


def test_the_ladder_saves_the_halving(tmp_path):
    series = ("node", "pair", "ladder", "cluster", "alltoall")
    run = rehearse(write_inventory(tmp_path, nodes=16), "nccl-node-slow@gpu11", series=series)
    assert run.summary() == [("nccl-node-slow", "confirmed", "gpu11")]
    with_it = [a.request.nodes for a in run.attempts if a.purpose == "retest" and "gpu11" in a.request.nodes]
    assert with_it == [("gpu11", "gpu12"), ("gpu01", "gpu11")]


def test_a_node_that_is_slow_by_itself_explains_its_groups(tmp_path):
    run = rehearse(
        write_inventory(tmp_path), "nvlink-slow@gpu02:factor=0.1", series=("node", "pair", "cluster")
    )
    assert run.summary() == [("nvlink-slow", "confirmed", "gpu02")]


def test_a_group_whose_links_failed_is_not_bisected(tmp_path):
    run = rehearse(
        write_inventory(tmp_path, nodes=8), "hca-slow@gpu03/mlx5_1", series=("write", "pair", "cluster")
    )
    assert run.summary() == [("hca-slow", "confirmed", "gpu03 mlx5_1")]
    retests = [a.request for a in run.attempts if a.purpose == "retest" and not a.request.rails]
    assert [job.without_rail for job in retests if "gpu03" in job.nodes] == [1]
    # Its partner with another, the control without the rail, and the cluster without it.
    assert [(len(job.nodes), job.without_rail) for job in retests if "gpu03" not in job.nodes] == [
        (2, None),
        (2, 1),
        (7, None),
    ]


def test_a_build_without_mpi_on_one_node_is_one_finding(tmp_path):
    run = rehearse(
        write_inventory(tmp_path), "nccl-tests-without-mpi@gpu03", series=("node", "pair", "cluster")
    )
    assert (run.summary(), run.failed) == ([("nccl-tests-without-mpi", "confirmed", "gpu03")], [])


def test_with_two_nodes_neither_is_confirmed(tmp_path):
    run = rehearse(write_inventory(tmp_path, nodes=2), "nccl-node-slow@gpu02", series=("node", "pair"))
    assert run.summary() == [("nccl-group-slow", "suspected", "gpu[01-02]")]
