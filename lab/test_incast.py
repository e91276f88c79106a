"""Two senders to one port, with real perftest. Soft-RoCE has none of mlx5's congestion counters."""


def test_two_senders_share_one_port(lab):
    run = lab.railcheck(
        "-k", "test_congestion and node1-rxe0", rdma={"incast": True}, limits={"incast_pct": 0.1}
    )

    [load] = [each for each in run.scheduled() if each["subjects"][-1]["node"] == "node1"]
    assert len(load["subjects"]) >= 3
    assert run.outcomes("test_incast") == ["passed"]
    assert run.outcomes("test_congestion_control") == run.outcomes("test_flow_control") == ["not_checked"]
    assert {finding["cause"] for finding in run.results["findings"]} == {"counter-missing"}
