import json
from pathlib import Path

import pytest
from support.shared import shared_file, shared_files

from railcheck.tools import Unreadable, nccl_tests

CAPTURES = Path(__file__).parents[1] / "captures" / "nccl"
HEADER = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
ROW = "  1024  256  float  sum  -1  9.5  1.50  2.50  0  9.6  1.40  2.40  0\n"
FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 2.45 \n"


def capture(name):
    return (CAPTURES / f"{name}.txt").read_text()


def devices(*hosts):
    return "".join(
        f"#  Rank {n} Group 0 Pid 7 on {host} device 0 [0x1b] H100\n" for n, host in enumerate(hosts)
    )


def figures(report):
    return {
        "ranks": report.ranks or None,
        "hosts": len(report.hosts) or None,
        "rows": len(report.rows),
        "largest_size_bytes": report.largest and report.largest.size_bytes,
        "busbw_at_largest_out_of_place": report.largest and report.largest.busbw,
        "avg_busbw": report.average_busbw,
        "complete": report.complete,
    }


def test_argv():
    sizes = {"first_bytes": 8, "last_bytes": 64}
    assert " ".join(nccl_tests.argv("perf", **sizes)) == "perf -b 8 -e 64 -f 2 -g 1 -c 1 -a 3"


@pytest.mark.parametrize("path", shared_files("corpus/nccl/*"), ids=lambda path: path.stem)
def test_corpus(path):
    expected = json.loads(shared_file("corpus/expected.json").read_text())[f"nccl/{path.name}"]
    report = nccl_tests.parse(path.read_text())
    assert not report.wrong_values
    if "runs" in expected:
        assert [figures(run) for run in nccl_tests.parse_all(path.read_text())] == expected["runs"]
        assert (report.tables, report.ran_alone, report.complete) == (2, False, False)
    elif "note" in expected:
        assert (report.tables, report.ranks, report.ran_alone, report.complete) == (4, 1, True, False)
    else:
        assert figures(report) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("socket-2rank-info", (2, 1, 4, 2**26, 1.85, 1.19898, True)),
        ("socket-2rank-timestamps", (2, 1, 5, 2**24, 1.67, 0.946135, True)),
        ("one-gpu", (1, 1, 28, 2**30, 0, 0, True)),
        ("size-reduced", (1, 1, 1, 2**34, 0, 0, True)),
        ("forced-ib-absent", (2, 1, 0, None, None, None, False)),
        ("too-many-gpus", (None, None, 0, None, None, None, False)),
    ],
)
def test_captures(name, expected):
    report = nccl_tests.parse(capture(name))
    assert tuple(figures(report).values()) == expected
    assert (report.collective, report.version) == ("all_reduce", "2.19.6")
    assert report.reduced_to_bytes == (26549594794 if name == "size-reduced" else None)


@pytest.mark.parametrize("name", ["binary-missing", "unknown-flag"])
def test_a_run_that_never_began_is_unreadable(name):
    with pytest.raises(Unreadable):
        nccl_tests.parse(capture(name))


@pytest.mark.parametrize(
    "table",
    [
        HEADER + ROW,
        HEADER.replace(" time", " cputime") + ROW,
        HEADER.replace("#wrong", "#wrong i_min i_max i_p99 i_cv%")
        + ROW.replace("  0", "  0 9.1 9.9 9.9 1.2"),
        HEADER + ROW.replace("  9.5", "[1,0]<stdout>:  9.5"),
        HEADER + "[prterun-a-7@1,0]<stdout>: " + ROW,
        HEADER + ROW.replace("-1", "-11st:7:9 [0] NCCL INFO Connected all rings\n"),
        HEADER + ROW.replace("  0  ", "  0gpu2:7:9 [0] NCCL INFO one\ngpu2:7:9 [0] NCCL INFO two\n  "),
    ],
    ids=["plain", "cpu time", "per iteration", "tagged pieces", "prterun", "log in row", "logs in row"],
)
def test_layouts(table):
    report = nccl_tests.parse(devices("1st", "gpu2", "gpu2") + table + FOOTER)
    assert report.rows == (nccl_tests.Row(1024, 2.5, checked=True, wrong=0),)
    assert report.ranks_per_host == {"1st": 1, "gpu2": 2}
    assert report.complete


def test_wrong_values_in_exponent_form():
    report = nccl_tests.parse(HEADER + ROW.replace("  0\n", "  1.04858e+06\n") + FOOTER)
    assert (report.rows[0].wrong, report.wrong_values) == (1048580, True)


def test_out_of_bounds_values():
    report = nccl_tests.parse(HEADER + ROW + FOOTER.replace("0 OK", "4 FAILED"))
    assert (report.out_of_bounds, report.wrong_values) == (4, True)


def test_an_ok_footer_does_not_mean_checked():
    assert not nccl_tests.parse(HEADER + ROW.replace("  0", "  N/A") + FOOTER).checked


@pytest.mark.parametrize(
    "extra", [ROW[:-4] + "\n", ROW.replace("2.50", "nan"), "gpu1: Test NCCL failure common.cu:1 'x'\n"]
)
def test_damage_or_failure_is_never_complete(extra):
    report = nccl_tests.parse(HEADER + ROW + extra + FOOTER)
    assert (len(report.rows), report.complete) == (1, False)


def test_whole_tables_from_separate_hosts_ran_alone():
    report = nccl_tests.parse("".join(devices(host, host) + HEADER + ROW + FOOTER for host in "ab"))
    assert (report.tables, report.ran_alone, report.complete) == (2, True, False)
