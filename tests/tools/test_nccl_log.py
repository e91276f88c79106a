import re
from pathlib import Path

import pytest
from support.shared import shared_file, shared_files

from railcheck.tools import nccl_log
from railcheck.tools.nccl_log import Host

SOCKET_RUN = Path(__file__).parents[1] / "captures" / "nccl" / "socket-2rank-info.txt"
SAMPLES = Path(__file__).parents[1] / "samples" / "nccl"
TWO_HCAS = "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.1<0>"


def info(host, *messages, pid=7):
    return "".join(f"{host}:{pid}:9 [0] NCCL INFO {message}\n" for message in messages)


def channel(route, direction="send"):
    return f"Channel 00/0 : 0[0] -> 8[0] [{direction}] via NET/{route}"


def host_a(*messages):
    return nccl_log.parse(info("a", *messages)).hosts["a"]


def thinned(text):
    kept = {}
    for number, line in enumerate(text.splitlines()):
        found = re.search(nccl_log.THIN, line)
        kept.setdefault(found.groups() if found else number, line)
    return "\n".join(kept.values())


def test_a_using_line_without_devices_is_no_proof_of_rdma():
    log = nccl_log.parse(SOCKET_RUN.read_text())
    assert log.hosts == {"vm": Host("Socket", (), via_net=True, gdrdma=False, staged=True, version="2.28.9")}
    assert log.transport == "socket"


@pytest.mark.parametrize(
    ("name", "transport", "host", "expected"),
    [
        ("info-net-ib-broadcast-2x1-a100", "rdma", "n014", ("IB", ("mlx5_2:1",), True, False)),
        ("patched-prefix-info-truncated", "rdma", "gdr114", ("IB", ("mlx5_0:1", "mlx5_2:1"), True, False)),
        (
            "four-independent-runs-interleaved",
            "rdma",
            "gdr116",
            ("IB", ("mlx5_0:1", "mlx5_2:1"), False, False),
        ),
        ("net-socket-fallback-init-excerpt", "socket", "node", ("Socket", (), False, False)),
        (
            "old-tag-output-efa-allreduce-2x8-a100",
            "rdma",
            "nccl-tests-efa-16-worker-1",
            ("AWS Libfabric", (), True, True),
        ),
    ],
)
def test_corpus(name, transport, host, expected):
    log = nccl_log.parse(shared_file(f"corpus/nccl/{name}.txt").read_text())
    seen = log.hosts[host]
    assert (log.transport, (seen.network, seen.hcas, seen.via_net, seen.gdrdma)) == (transport, expected)


@pytest.mark.parametrize(
    "devices", ["[0]mlx5_2:1/IB/SHARP [1]mlx5_3:1/IB/SHARP", "[0]={[0] mlx5_2:1/RoCE, [1] mlx5_3:1/RoCE}"]
)
def test_plugin_forms(devices):
    text = info(
        "a",
        f"NET/IB : Using {devices} [RO]; OOB eth0:10.0.0.1<0>",
        "Using network IBext_v8",
        "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IBext_v8/0(3)/GDRDMA",
    )
    log = nccl_log.parse(text)
    assert log.hosts["a"] == Host("IBext_v8", ("mlx5_2:1", "mlx5_3:1"), True, True, False, None)
    assert log.transport == "rdma"


def test_one_rank_on_tcp_decides():
    text = info("a", "Using network IB") + info("b", "Using network IB", "Using network Socket")
    assert nccl_log.parse(text).transport == "socket"


def test_no_log_is_unknown():
    assert nccl_log.parse("").transport == "unknown"


@pytest.mark.parametrize("path", [SOCKET_RUN, *shared_files("corpus/nccl/*")], ids=lambda path: path.stem)
def test_thinning_loses_no_fact(path):
    assert nccl_log.parse(thinned(path.read_text())) == nccl_log.parse(path.read_text())


def test_thinning_keeps_a_line_per_fact_and_every_warning():
    channels = [f"Channel {n}/0 : 0[0] -> {n}[0] [send] via NET/IB/{n % 8}/GDRDMA" for n in range(64)]
    chatter = [f"Trees [{n}] 1/-1/-1" for n in range(64)]
    text = "".join(info("a", "Using network IB", *channels, *chatter, pid=pid) for pid in range(8))
    warning = "a:7:9 [0] transport/net_ib.cc:1 NCCL WARN NET/IB : Got async event : port error\n"
    assert len(thinned(text + warning * 2).splitlines()) == 8 + 8 + 1 + 2  # Ranks, HCAs, the host, warnings.


def test_the_hca_list_is_exact():
    assert nccl_log.hca_list([("mlx5_1", 1), ("mlx5_10", 2)]) == "=mlx5_1:1,mlx5_10:2"


@pytest.mark.parametrize(
    ("name", "hcas"),
    [
        ("plugin-name", (0, 1, 4, 5, 6, 7, 8, 9)),
        ("data-direct", (0, 1, 4, 5, 6, 7, 8, 9)),
        ("rail-plane", (0, 1, 4, 5, 6, 7, 8, 9)),
        ("gdr-receive-only", (0,)),
        ("gib-plugin", range(8)),
        ("hpcx-plugin", range(8)),
        ("spcx-plugin", range(8)),
        ("site-sharp", range(8)),
    ],
)
def test_healthy_forms(name, hcas):
    log = nccl_log.parse((SAMPLES / f"{name}.txt").read_text())
    assert log.transport == "rdma"
    seen = [(host.hcas, host.via_net, host.gdrdma, host.staged) for host in log.hosts.values()]
    assert seen == [(tuple(f"mlx5_{n}:1" for n in hcas), True, True, False)] * 2


@pytest.mark.parametrize(
    ("network", "provider", "suffix", "transport"),
    [
        ("Nova 2", None, "/GDRDMA", "rdma"),
        ("Nova 2", None, "/Rail3/GDRDMA(PCI)/Shared", "rdma"),
        ("Nova 2", None, "", "unknown"),
        ("FastSocket", None, "", "socket"),
        ("GPUDirectTCPX_v7", None, "/GDRDMA", "socket"),
        ("Libfabric", "tcp;ofi_rxm, fabric is 10.0.0.0/24", "", "socket"),
        ("AWS Libfabric", "sockets", "/GDRDMA", "socket"),
        ("AWS Libfabric", "efa", "", "rdma"),
        ("IB", "tcp", "", "rdma"),
    ],
)
def test_a_plugin_is_judged_by_what_it_shows(network, provider, suffix, transport):
    chosen = [f"NET/OFI Selected provider is {provider} (found 2 nics)"] if provider else []
    assert host_a(*chosen, f"Using network {network}", channel(f"{network}/0{suffix}")).transport == transport


@pytest.mark.parametrize(
    ("channels", "staged"),
    [
        ([channel("IB/1")], ("mlx5_1:1",)),
        ([channel("IB/1(3)/Shared"), channel("IB/1/GDRDMA", "receive")], ("mlx5_1:1",)),
        ([channel("IB/1"), channel("IB/1/GDRDMA")], ()),
        ([channel("IB/1", "receive")], ()),
        ([channel("IB/1/GDank 0, transport 2")], ()),
        ([channel("IB/12")], ()),
        ([channel("IB/12"), channel("IB/12", "receive")], ("NCCL's device 12",)),
    ],
)
def test_one_staged_hca(channels, staged):
    host = host_a(TWO_HCAS, channel("IB/0/GDRDMA"), *channels)
    assert (host.staged_hcas, host.staged) == (staged, bool(staged))


@pytest.mark.parametrize(
    "torn",
    [
        "a:1:9 [0] NCCL INFO Using network Ib:7:9 [0] NCCL INFO Using network Socket",
        "a:1:9 [0] NCCL INFO Channel 00/0 : 0[0] -> b:7:9 [0] NCCL INFO " + channel("Socket/0"),
        "a:1:9 [0] NCCL INb:7:9 [0] NCCL INFO Using network Socket",
        "a:1:9 [0] NCCL INFO Using network Iocal rank 0",
        "a:1:9 [0] NCCL INFO NET/IB : Using [0]mlx5verbs2:1/IB provider=Mlx5 speed=400000",
        "a:1:9 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx_1:1/IB [RO]; OOB eth0:10.0.0.2<0>",
    ],
)
def test_a_torn_line_changes_nothing(torn):
    whole = "".join(info("a", TWO_HCAS, "Using network IB", pid=pid) for pid in (2, 3))
    assert nccl_log.parse(thinned(f"{torn}\n{whole}")).hosts["a"] == nccl_log.parse(whole).hosts["a"]


def test_a_list_that_cannot_be_read_whole_is_absent():
    assert host_a("NET/IB : Using [0]mlx5_0:1/IB [1]nova@7 [RO]; OOB eth0:10.0.0.1<0>").hcas == ()
