"""The switch throttles, so nothing on the guests shows it but perftest's result."""

WRITE = ("-k", "test_bandwidth and test_write")


def test_a_throttled_rail_is_rejected(lab):
    with lab.throttled_rail("rxe1"):
        run = lab.railcheck(*WRITE, "--nodes=node[1-2]")

    assert run.verdict == ("rejected", 1)
    by_rail = {(check["subjects"][0]["hca"], check["outcome"]) for check in run.checks("test_write")}
    assert by_rail == {("rxe0", "passed"), ("rxe1", "failed")}
    # Two nodes are quicker, but with no good partner on the rail neither port can be proved slow.
    assert run.findings() == [("link-slow", "suspected", {("node1", "rxe1"), ("node2", "rxe1")})]


def test_a_port_throttled_in_one_direction_is_pinned(lab):
    with lab.throttled_port("node2", "rxe0", "sending"):
        run = lab.railcheck(*WRITE)

    assert run.verdict == ("rejected", 1)
    assert run.findings() == [("hca-slow", "confirmed", {("node2", "rxe0")})]
    [failed] = [check for check in run.checks("test_write") if check["outcome"] != "passed"]
    assert (failed["subjects"][0]["node"], failed["subjects"][0]["hca"]) == ("node2", "rxe0")
