import pytest

from railcheck.tools import Unreadable, osu

# Written for these tests, in the layouts of versions 5.6 and 7.2.
HOST = "# OSU MPI Bandwidth Test v5.6.2\n# Size      Bandwidth (MB/s)\n4194304             24500.00\n"
CUDA = """
# OSU MPI-CUDA Bandwidth Test v7.2
# Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)
# Size      Bandwidth (MB/s)
# Datatype: MPI_CHAR.
2097152             20000.00
4194304             24500.00
"""


def test_argv():
    assert osu.argv() == ("osu_bw", "-m", "4194304:4194304")
    assert osu.argv("/osu_bw", cuda=True) == ("/osu_bw", "-m", "4194304:4194304", "-d", "cuda", "D", "D")


@pytest.mark.parametrize(
    ("text", "cuda"),
    [
        (HOST, False),
        (HOST.replace("\n", "\r\n[1,0]<stdout>:"), False),
        (CUDA, True),
        (CUDA.replace("-CUDA", "-ROCM"), True),
        (HOST.replace(" (MB/s)", "(MB/s)    P50 Tail BW(MB/s)").replace(".00\n", ".00   24400.00\n"), False),
        (CUDA.replace("DEVICE (D)", "HOST (H)"), False),
    ],
)
def test_megabytes_are_decimal(text, cuda):
    report = osu.parse(text)
    assert (report.size_bytes, report.gbps, report.cuda) == (2**22, pytest.approx(196), cuda)


@pytest.mark.parametrize("text", ["", HOST[:-2], HOST[:-6], HOST.replace("MPI", "MPI Bi-Directional")])
def test_a_cut_or_other_table_is_unreadable(text):
    with pytest.raises(Unreadable):
        osu.parse(text)
