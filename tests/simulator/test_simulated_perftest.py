from statistics import mean, stdev

import pytest

from railcheck.remote.protocol import Batch, Command
from railcheck.tools import nvidia_smi, perftest

PAIR = [("n1", "n2", "mlx5_0")]
INFINIBAND = {"link_layer": "infiniband", "mtu": 4096}
ON_GPU = ("-D", "10", "--report_gbits", "--use_cuda=0")


@pytest.fixture
def rates(wave):
    return lambda *args, **options: [
        perftest.parse(client.stdout).gbps for client, _ in wave(*args, **options)
    ]


@pytest.mark.parametrize("fabric", [{}, INFINIBAND], ids=["roce", "infiniband"])
def test_both_ends_tell_the_same_story(simulate, wave, fabric):
    [outputs] = wave(simulate(fabric=fabric), PAIR, flags=("-q", "4", "-D", "10", "--report_gbits"))
    client, server = (perftest.parse(output.stdout) for output in outputs)
    assert client.complete
    assert (client.device, client.mtu, len(client.local)) == ("mlx5_0", 4096, 4)
    assert (client.local, client.remote, client.gbps) == (server.remote, server.local, server.gbps)
    assert client.local != client.remote


def test_healthy_links_scatter_around_97_percent(simulate, rates):
    cluster = simulate(count=32)
    found = rates(cluster, [(f"n{n}", f"n{n + 16}", f"mlx5_{r}") for n in range(1, 17) for r in range(8)])
    assert mean(found) == pytest.approx(388, abs=1.5)
    assert stdev(found) == pytest.approx(4.4, abs=1)
    assert max(found) <= 396


def test_noise_depends_on_the_seed_and_not_on_other_measurements(simulate, rates):
    alone, busy = simulate(), simulate()
    rates(busy, [("n1", "n2", "mlx5_1"), ("n3", "n4", "mlx5_0")])
    first = rates(alone, PAIR)
    assert rates(busy, PAIR) == first
    assert rates(alone, PAIR) != first
    assert rates(simulate(seed=1), PAIR) != first


def test_ports_of_one_card_share_its_pcie_link(simulate, rates):
    cluster = simulate(
        fabric={
            "rails": [
                {"hca": f"mlx5_{n}", "netdev": f"eth{n}", "subnet": f"10.{n}.0.0/16", "card": "a"}
                for n in (0, 1)
            ]
        }
    )
    assert rates(cluster, PAIR)[0] > 370
    assert rates(cluster, [*PAIR, ("n1", "n2", "mlx5_1")]) == pytest.approx([220, 220], abs=5)


def test_uplinks_are_shared_in_each_direction_at_their_ratio(simulate, rates):
    cluster = simulate(fabric={"oversubscription": 2, "load_balancing": "adaptive"}, leaves="aabb")
    assert rates(cluster, [("n1", "n3", "mlx5_0"), ("n2", "n4", "mlx5_0")]) == [200, 200]
    assert min(rates(cluster, [("n1", "n3", "mlx5_0"), ("n4", "n2", "mlx5_0")])) > 370


@pytest.mark.parametrize(
    ("fault", "tool", "expected"),
    [
        ("pcie-downtrain@n2", "ib_write_bw", 107),
        ("pcie-downtrain@n2:hop=bridge,gen=3", "ib_write_bw", 107),
        ("hca-slow@n1:direction=send", "ib_write_bw", 194),
        ("hca-slow@n1:direction=send", "ib_read_bw", 388),
        ("hca-slow@n2:direction=send,factor=0.8", "ib_read_bw", 310),
        ("hca-slow@n1/mlx5_1", "ib_write_bw", 388),
        ("leaf-slow@n[1-2]", "ib_write_bw", 194),
        ("leaf-uplink-slow@n1", "ib_write_bw", 388),
        ("fabric-routing-collision@n[1-2]", "ib_write_bw", 194),
        ("fabric-routing-collision@n[1,3]", "ib_write_bw", 388),
        ("gpudirect-slow@n1", "ib_write_bw", 388),
        ("link-rate-below-design@n2", "ib_write_bw", 194),
    ],
)
def test_a_fault_slows_only_what_passes_through_it(simulate, rates, fault, tool, expected):
    assert rates(simulate(fault, leaves="aabb"), PAIR, tool) == [pytest.approx(expected, rel=0.04)]


@pytest.mark.parametrize("fault", ["gpudirect-slow@n1", "acs-enabled@n2", "gpu-pcie-downtrain@n1"])
def test_some_faults_slow_only_gpu_memory(simulate, rates, fault):
    cluster = simulate(fault)
    assert rates(cluster, PAIR)[0] > 370
    assert rates(cluster, PAIR, flags=ON_GPU)[0] < 210


def test_a_fault_can_pass_or_come_and_go(simulate, rates):
    passing, fickle = simulate("hca-slow@n1:attempts=2"), simulate("hca-slow@n1:probability=0.3")
    assert [rates(passing, PAIR)[0] < 300 for _ in range(4)] == [True, True, False, False]
    assert 15 < sum(rates(fickle, PAIR)[0] < 300 for _ in range(100)) < 45


def test_latency_grows_across_leaves(simulate, wave):
    outputs = wave(simulate(leaves="aabb"), [*PAIR, ("n1", "n3", "mlx5_1")], "ib_write_lat", ())
    assert [perftest.parse(client.stdout).latency_us for client, _ in outputs] == pytest.approx(
        [2, 3], rel=0.05
    )


def test_a_sweep_rises_and_breaks_where_the_path_is_too_narrow(simulate, wave):
    [(whole, _)] = wave(simulate(), PAIR, "ib_read_bw", ("-a", "-q", "20"))
    [(broken, _)] = wave(simulate("mtu-path-too-small@n2"), PAIR, "ib_read_bw", ("-a",))
    found = [row.gbps for row in perftest.parse(whole.stdout).rows]
    assert (len(found), found) == (23, sorted(found))
    assert perftest.parse(broken.text).rows[-1].size_bytes == 1024
    assert "Failed status 12" in broken.stderr


@pytest.mark.parametrize(
    ("fault", "flags", "words"),
    [
        ("port-down@n1", (), "Port number 1 state is Down"),
        ("port-down@n2", (), "Couldn't connect to n2:18515"),
        ("hca-missing@n1", (), "IB device mlx5_0 not found"),
        ("miscabled-rail@n2", (), "Failed to modify QP"),
        ("gid-index-differs@n1", ("-x", "3"), "Failed to modify QP"),
        ("peermem-missing@n1", ON_GPU, "Couldn't allocate MR with error=14"),
        ("perftest-no-cuda@n1", ON_GPU, "Unsupported memory type"),
        ("fabric-manager-not-running@n1", ON_GPU, "cuInit(0) returned 802"),
    ],
)
def test_failures_are_in_perftests_words(simulate, wave, fault, flags, words):
    [(client, _)] = wave(simulate(fault), PAIR, flags=flags)
    assert client.exit_code == 1
    assert words in client.text


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("ib_write_bw --nonesuch", "unrecognized option '--nonesuch'"),
        ("ib_write_bw -a -D 5", "Duration mode currently doesn't support running on all sizes"),
        ("ib_write_bw -F -F", "Duplicated argument"),
        ("ib_write_bw --use_cuda_dmabuf --use_cuda=0", "DMA-BUF cannot be used without CUDA"),
        ("ib_write_lat -q 2", "Multiple QPs only available on bw tests"),
        ("ib_write_lat --use_cuda=0", "CUDA latency tests with read/send verbs only"),
    ],
)
def test_rejects_what_perftest_rejects(simulate, run, command, words):
    output = run(simulate(), "n1", *command.split())
    assert output.exit_code == 1
    assert words in output.stderr


def test_a_hung_pair_ends_at_its_limit_and_stops_no_other(simulate, wave):
    hung, healthy = wave(simulate("benchmark-hangs@n1"), [*PAIR, ("n1", "n2", "mlx5_1")])
    assert (hung[0].problem, hung[0].duration_s, hung[1].exit_code) == ("timeout", 30, None)
    assert all(output.ok for output in healthy)


def test_a_flapping_link_counts_its_drops(simulate, wave):
    cluster, path = simulate("link-flap@n2"), "/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed"
    wave(cluster, PAIR)
    replies = cluster.exchange(dict.fromkeys(("n1", "n2"), Batch(reads=(path,))))
    assert [reply.files[path] for reply in replies.values()] == ["0", "1"]


def test_the_sampler_sees_only_the_working_gpu_wake_and_throttle(simulate):
    cluster, argv = simulate("gpu-thermal-throttle@n1"), ("ib_write_bw", *ON_GPU)
    cluster.exchange({"n2": Batch(serve={"server": Command(argv, listens_on=18515)})})
    commands = {"samples": Command(nvidia_smi.SAMPLE_ARGV, every_s=1), "client": Command((*argv, "n2"))}
    samples = nvidia_smi.parse_samples(
        cluster.exchange({"n1": Batch(run=commands)})["n1"].outputs["samples"].stdout
    )
    assert {(s.index, s.generation) for s in samples if s.slowdowns} == {(0, 5)}
    assert {s.generation for s in samples if not s.slowdowns} == {1}
