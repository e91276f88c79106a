"""Cut or garbled output never gives a traceback, and cut output never gives another complete result."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.shared import shared_files

from railcheck.diagnose.explain.explanation import explain
from railcheck.diagnose.explain.text import as_text
from railcheck.tools import Unreadable, burn, nccl_tests, perftest, topology

CAPTURES = Path(__file__).parents[1] / "captures"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def texts(*paths):
    return [text for path in paths if len(text := path.read_text()) < 11_000]


PERFTEST = texts(*sorted(CAPTURES.glob("soft-roce/[rw]*.txt")), *shared_files("corpus/perftest/*"))
NCCL = texts(*sorted(CAPTURES.glob("nccl/*.txt")), *shared_files("corpus/nccl/*"))
TOPOLOGY = texts(CAPTURES / "gpu/topo-m.txt", *shared_files("corpus/nvidia-smi-topo/*"))
BURN = texts(*sorted(CAPTURES.glob("gpu/load-*.txt")))
NOISE = st.text(max_size=5) | st.sampled_from(
    ["\n", "\t", "-", ".", "0", "9" * 5000, "e+99", "nan", "²", "٣"]
)


def read(parse, text):
    try:
        return parse(text)
    except Unreadable:
        return None


def cuts(text):
    """Every cut near the end, where the numbers that matter are, and a sample of the others."""
    tail = max(0, len(text) - 150)
    return (text[:end] for end in (*range(0, tail, 97), *range(tail, len(text))))


def test_cut_perftest_output():
    for text in PERFTEST:
        whole = perftest.parse(text)
        for report in filter(None, (read(perftest.parse, cut) for cut in cuts(text))):
            assert report.rows == whole.rows[: len(report.rows)]
            assert not report.complete or (report.gbps, report.latency_us) == (whole.gbps, whole.latency_us)


def test_cut_nccl_tests_output():
    for text in NCCL:
        whole = (read(nccl_tests.parse_all, text) or [None])[0]
        for report in filter(None, (read(nccl_tests.parse, cut) for cut in cuts(text))):
            if report.complete:
                assert (report.rows, report.ranks_per_host) == (whole.rows, whole.ranks_per_host)
                assert report.average_busbw in (None, whole.average_busbw)


def test_cut_topology():
    for text in TOPOLOGY:
        whole = list(topology.parse(text).relations.values())
        for table in filter(None, (read(topology.parse, cut) for cut in cuts(text))):
            assert list(table.relations.values()) == whole


@st.composite
def garbled(draw, samples):
    text = samples[draw(st.integers(0, len(samples) - 1))]
    for _ in range(draw(st.integers(1, 8))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(NOISE) + text[start + draw(st.integers(0, 30)) :]
    return text


@seeded
@given(garbled(PERFTEST + NCCL + TOPOLOGY))
def test_garbled_output_is_still_explained(text):
    """`explain` runs every parser, and lets through any exception but Unreadable."""
    explanation = explain(text)
    assert json.loads(json.dumps(explanation.as_json(), allow_nan=False))["valid"] in (True, False)
    assert as_text(explanation).replace("\n", "").isprintable()


@seeded
@given(garbled(BURN))
def test_a_garbled_load_report_is_read_or_refused(text):
    report = read(burn.parse, text)
    assert report is None or len(report.events) <= text.count("\n")


@pytest.mark.parametrize(
    "unit",
    [
        " ",
        "\n",
        "1",
        "1 ",
        "[",
        "a:1:1 [0] NCCL INFO ",
        "Got completion ",
        "Send",
        "local address: ",
        "Xid (",
    ],
)
def test_repetitive_input_ends(unit):
    """A quadratic pattern would take minutes here."""
    text = "#bytes BW average[Gb/sec]\n# nThread 1\n" + unit * (100_000 // len(unit))
    assert explain(text).as_json()["valid"] is False
