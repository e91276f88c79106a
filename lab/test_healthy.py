"""A whole run on sound guests, with real sshd, perftest, lldpd, ping and counters."""

from collections import Counter

from lab.wiring import PORTS

JUDGED_ON_EVERY_PORT = (
    *("test_link_mode", "test_port_state", "test_link_rate", "test_lldp_neighbour", "test_lldp_cabling"),
    *("test_ip_address", "test_ip_unique", "test_mtu", "test_path_mtu", "test_roce_gid"),
    *("test_write", "test_read", "test_write_latency", "test_error_counters"),
)
NEED_GPUS = ("test_nvidia_driver", "test_gpu_count", "test_gpudirect", "test_node", "test_cluster")


def test_healthy_guests_are_accepted(lab):
    run = lab.railcheck(cabling=lab.cabling())

    assert run.verdict == ("accepted", 0)
    assert run.findings() == []
    assert (run.results["simulated"], run.results["partial"]) == (False, False)
    for name in JUDGED_ON_EVERY_PORT:
        assert run.outcomes(name) == ["passed"] * len(PORTS), name
    for name in NEED_GPUS:
        assert set(run.outcomes(name)) == {"not_applicable"}, name

    # In a ring of three nodes no two pairs are disjoint, so each benchmark takes three rounds.
    assert run.results["rounds"]["rdma"] == 9
    assert Counter(m["benchmark"] for m in run.scheduled()) == {"write": 6, "read": 6, "latency": 6}
