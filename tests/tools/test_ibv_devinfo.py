import pytest
from support.node_samples import capture, corpus

from railcheck.tools import Unreadable, ibv_devinfo
from railcheck.tools.ibv_devinfo import Port


@pytest.mark.parametrize(
    ("name", "ports"),
    [
        ("connectx3-ib", {"mlx4_0": Port("ACTIVE", 4096, "infiniband")}),
        (
            "2x-connectx7-igx",
            {"mlx5_0": Port("ACTIVE", 4096, "ethernet"), "mlx5_1": Port("ACTIVE", 4096, "infiniband")},
        ),
        (
            "4x-connectx7-esc8000a",
            {f"mlx5_{n}": Port("DOWN", mtu, "ethernet") for n, mtu in enumerate([1024, 1024, 4096, 4096])},
        ),
    ],
)
def test_ports(name, ports):
    assert ibv_devinfo.parse(corpus(f"ibv_devinfo/{name}.txt")) == {
        (hca, 1): port for hca, port in ports.items()
    }


def test_verbose_soft_roce():
    port = Port("ACTIVE", 4096, "ethernet")
    assert ibv_devinfo.parse(capture("node/ibv_devinfo-rxe.txt")) == {("rxe0", 1): port, ("rxe1", 1): port}


def test_two_ports_of_one_device():
    text = corpus("ibv_devinfo/connectx3-ib.txt")
    second = text[text.index("\t\tport:") :].replace("port:\t1", "port:\t2").replace("ACTIVE", "INIT")
    assert ibv_devinfo.parse(text + second)["mlx4_0", 2].state == "INIT"


def test_no_devices():
    with pytest.raises(Unreadable, match="No IB devices"):
        ibv_devinfo.parse("No IB devices found\n")
