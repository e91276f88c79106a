"""Faults that `-m fabric` catches without loading a link. `findings()` lists all, so none is spurious."""


def test_a_wrong_mtu_and_a_downed_port_are_rejected(lab):
    with lab.wrong_mtu("node1", "rxe0"), lab.port_down("node3", "rxe1"):
        run = lab.railcheck("-m", "fabric")

    assert run.verdict == ("rejected", 1)
    # Either failure alone rejects a run.
    assert run.outcomes("test_mtu").count("failed") == run.outcomes("test_port_state").count("failed") == 1
    assert run.findings() == [
        ("mtu-mismatch-hosts", "confirmed", {("node1", "rxe0")}),
        ("port-down", "confirmed", {("node3", "rxe1")}),
    ]


def test_a_small_path_mtu_and_a_duplicate_address_are_told_apart(lab):
    with lab.small_path_mtu("node2", "rxe0"), lab.duplicate_ip("node3", "rxe1", of="node1"):
        run = lab.railcheck("-m", "fabric")

    assert run.verdict == ("rejected", 1)
    assert run.findings() == [
        # Without a plan of addresses, either holder could be the rightful one.
        ("duplicate-ip", "suspected", {("node1", "rxe1"), ("node3", "rxe1")}),
        ("mtu-path-too-small", "confirmed", {("node2", "rxe0")}),
    ]


def test_swapped_cables_are_one_finding_that_says_which_to_swap(lab):
    with lab.swapped_cables(("node1", "rxe0"), ("node3", "rxe0")):
        run = lab.railcheck("-m", "fabric", cabling=lab.cabling())

    assert run.verdict == ("rejected", 1)
    assert run.findings() == [("miscabled-rail", "confirmed", {("node1", "rxe0"), ("node3", "rxe0")})]
    assert "Swap the cables of node1 rxe0 and node3 rxe0" in run.results["findings"][0]["advice"]
