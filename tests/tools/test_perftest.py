import json
from pathlib import Path

import pytest
from support.shared import shared_file, shared_files

from railcheck.tools import Unreadable, perftest
from railcheck.tools.perftest import Options

CAPTURES = Path(__file__).parents[1] / "captures" / "soft-roce"
BUS_ID = "0000:1b:00.0"
UNFINISHED = {"write-bw-gb-roce-run-infinitely.txt", "write-bw-gb-roce-sweep-failed-midway.txt"}


def capture(name):
    return (CAPTURES / f"{name}.txt").read_text()


def flags(options, **keywords):
    """What follows the device, the ports and -F."""
    return " ".join(perftest.argv(options, hca="mlx5_0", port=1, tcp_port=18515, **keywords)[8:])


def test_the_client_differs_from_the_server_only_by_the_host():
    options = Options("ib_write_bw", 65536, 10, queue_pairs=4, bidirectional=True, traffic_class=106)
    ends = {"hca": "mlx5_1", "port": 2, "tcp_port": 18600, "gid_index": 0, "pkey_index": 1}
    server = perftest.argv(options, **ends)
    assert " ".join(server) == (
        "ib_write_bw -d mlx5_1 -i 2 -p 18600 -F -x 0 --pkey_index=1 --tclass=106"
        " -s 65536 -D 10 -q 4 -b --report_gbits"
    )
    assert perftest.argv(options, **ends, server="gpu01") == (*server, "gpu01")
    offered = perftest.parse_flags(capture("no-cuda-build"))
    assert {word.partition("=")[0] for word in server if word.startswith("-")} <= offered


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (Options("ib_read_bw", 8, duration_s=5, iterations=50, all_sizes=True), "-a -n 50 --report_gbits"),
        (Options("ib_write_bw", duration_s=5, iterations=50), "-D 5 --report_gbits"),
        (Options("ib_write_lat", iterations=1, queue_pairs=4, bidirectional=True), "-n 5"),
        (Options("ib_write_bw", dmabuf=True), "--report_gbits"),
    ],
)
def test_rejected_combinations_are_never_built(options, expected):
    assert flags(options) == expected


def test_a_host_with_a_leading_dash_is_no_flag():
    assert flags(Options("ib_write_lat"), server="-a") == "-- -a"


@pytest.mark.parametrize(
    ("offered", "cuda_index", "expected"),
    [
        (None, 3, f"--use_cuda_bus_id={BUS_ID} --use_cuda_dmabuf"),
        (frozenset({"--use_cuda", "--use_cuda_bus_id"}), 3, f"--use_cuda_bus_id={BUS_ID}"),
        (frozenset({"--use_cuda"}), 0, "--use_cuda=0"),
        (frozenset({"-a"}), None, f"--use_cuda_bus_id={BUS_ID}"),
    ],
)
def test_gpu_memory_is_always_asked_for(offered, cuda_index, expected):
    options = Options("ib_read_lat", cuda_bus_id=BUS_ID, dmabuf=True)
    assert flags(options, offered=offered, cuda_index=cuda_index) == expected


def test_write_latency_cannot_use_gpu_memory():
    with pytest.raises(ValueError, match="ib_read_lat"):
        flags(Options("ib_write_lat", cuda_bus_id=BUS_ID))


def test_a_flag_in_an_error_message_is_not_offered():
    assert "--use_cuda" in capture("no-cuda-build")
    assert "--use_cuda" not in perftest.parse_flags(capture("no-cuda-build"))


def test_version():
    assert perftest.parse_version("Version: 6.10\n") == "6.10"


@pytest.mark.parametrize("parse", [perftest.parse, perftest.parse_flags, perftest.parse_version])
@pytest.mark.parametrize("name", ["no-server", "no-device"])
def test_an_error_alone_is_unreadable(parse, name):
    with pytest.raises(Unreadable):
        parse(capture(name))


@pytest.mark.parametrize("path", shared_files("corpus/perftest/*"), ids=lambda path: path.stem)
def test_corpus(path):
    expected = json.loads(shared_file("corpus/expected.json").read_text())[f"perftest/{path.name}"]
    report = perftest.parse(path.read_text())
    sizes = [row.size_bytes for row in report.rows]
    assert (len(sizes), report.complete) == (expected["rows"], path.name not in UNFINISHED)
    assert report.bidirectional == ("bidirectional" in path.name)
    if "unit" in expected:
        scale = 1 if expected["unit"] == "Gb/sec" else 0.008388608
        assert max(sizes) == expected["largest_size_bytes"]
        assert report.gbps == pytest.approx(expected["bw_average_at_largest"] * scale)
    else:
        assert min(sizes) == expected["smallest_size_bytes"]
        assert report.latency_us == expected["t_avg_usec_at_smallest"]


@pytest.mark.parametrize(
    ("name", "verb", "rows", "gbps", "latency_us"),
    [
        ("write-bw-duration", "write", 1, 0.17, None),
        ("write-bw-duration-server", "write", 1, 0.17, None),
        ("read-bw-all", "read", 23, 0.2, None),
        ("write-lat", "write", 1, None, 875.53),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_captures(name, verb, rows, gbps, latency_us, newline):
    report = perftest.parse(capture(name).replace("\n", newline))
    assert (report.verb, len(report.rows), report.gbps, report.latency_us) == (verb, rows, gbps, latency_us)
    assert (report.device, report.mtu, report.link_type) == ("rxe0", 4096, "Ethernet")
    assert (report.gid_index, report.queue_pairs, report.complete) == (1, 1, True)


def test_the_clients_remote_is_the_servers_local():
    client = perftest.parse(capture("write-bw-duration"))
    server = perftest.parse(capture("write-bw-duration-server"))
    assert client.remote == server.local != client.local
    assert str(client.remote[0].gid.ipv4_mapped) == "192.168.50.1"


def test_a_failed_connection_has_a_heading_and_no_rows():
    report = perftest.parse(capture("wrong-gid"))
    assert (report.gid_index, report.rows, report.gbps, report.complete) == (7, (), None, False)


def test_a_row_cut_in_a_number_is_not_a_row():
    text = capture("write-bw-duration")
    assert perftest.parse(text[: text.index("0.000318") + 5] + "\nKilled\n").rows == ()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("0.000093", "0.0?", 1),
        lambda text: " Completion with error at client\n" + text,
        lambda text: text[: text.index(" 8388608 ")] + capture("write-lat")[:300],
    ],
    ids=["garbled row", "failure on stderr", "next run's rule"],
)
def test_a_spoilt_sweep_is_not_complete(spoil):
    assert not perftest.parse(spoil(capture("read-bw-all"))).complete


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("t_avg[usec] tps average", "2 90000 1.61 310559.01", (None, 1.61)),
        ("t_avg[usec] tps average CPU_Util[%]", "2 90000 1.61 310559.01 4.17", (None, 1.61)),
        (
            "BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps] CPU_Util[%]",
            "8 9 0.00 7.5 0.1 4.17",
            (7.5, None),
        ),
    ],
)
def test_layouts_of_timed_runs(header, row, expected):
    report = perftest.parse(f" #bytes #iterations {header}\n {row}\n----------\n")
    assert (report.gbps, report.latency_us, report.complete) == (*expected, True)


@pytest.mark.parametrize(
    ("columns", "cells", "figures"),
    [
        (
            "BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]   Retries",
            "0.00 388.10 0.046265 n/a",
            (388.1, None),
        ),
        ("BW min[Gb/sec]    BW peak[Gb/sec]    BW average[Gb/sec]", "301.00 390.00 388.10", (388.1, None)),
        ("t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]", "1.90 4.00 2.00 2.05", (None, 2.05)),
    ],
)
def test_other_columns_only_move_the_average(columns, cells, figures):
    report = perftest.parse(f" #bytes     #iterations    {columns}\n 65536      5000   {cells}\n----------\n")
    assert (report.complete, report.gbps, report.latency_us) == (True, *figures)
