"""Real perftest accepts the command lines of the optional modes, and their output is read."""

from itertools import combinations

from lab.wiring import NODES


def test_the_sweep_covers_every_size(lab):
    rdma = {"sweep": True, "sweep_iterations": 5, "sweep_queue_pairs": 1}
    run = lab.railcheck("-k", "test_sweep and node1-node2-rxe0", rdma=rdma)

    assert run.verdict == ("accepted", 0)
    [sweep] = run.scheduled()
    assert [size for size, _ in sweep["curve"]] == [2**power for power in range(1, 24)]


def test_all_pairs_in_both_directions_with_a_traffic_class(lab):
    run = lab.railcheck(
        *("-k", "test_bandwidth and test_write and rxe0", "--pairs=all"),
        rdma={"bidirectional": True},
        fabric={"traffic_class": 106},
    )

    assert run.verdict == ("accepted", 0)
    pairs = [tuple(sorted(end["node"] for end in m["subjects"])) for m in run.scheduled()]
    assert sorted(pairs) == list(combinations(NODES, 2))


def test_a_short_soak(lab):
    run = lab.railcheck("-k", "test_soak and node1-node2-rxe0", "--soak=16s")

    assert run.verdict == ("accepted", 0)
    assert run.outcomes("test_soak") == ["passed"]
    assert [m["benchmark"] for m in run.scheduled()] == ["soak", "soak"]
