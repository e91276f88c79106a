import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from support.shared import shared_file, shared_files
from typer.testing import CliRunner

from railcheck.cli import explain as command
from railcheck.diagnose.causes import CAUSES
from railcheck.diagnose.explain.explanation import explain
from railcheck.diagnose.explain.text import as_text

CAPTURES = Path(__file__).parent / "captures"
SOCKET_RUN = CAPTURES / "nccl" / "socket-2rank-info.txt"
CORPUS = [
    path for tool in ("nccl", "perftest", "nvidia-smi-topo") for path in shared_files(f"corpus/{tool}/*")
]


def run(*arguments, stdin=None):
    app = typer.Typer()
    app.command()(command.explain)
    return CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin)


def words(explanation):
    return " ".join(as_text(explanation).split())


def shared(name):
    return explain(shared_file(f"{name}.txt").read_text())


def table(*rows):
    labels = [row.split()[0] for row in rows]
    return "\n".join([" ".join(labels) + " CPU Affinity", *rows])


def wanted(tool, entry):
    if tool == "nvidia-smi-topo":
        return {"tool": tool, "valid": True, **entry}
    if tool == "nccl":
        return {
            "tool": "nccl-tests",
            "valid": bool(entry["complete"]) and "runs" not in entry and entry["ranks"] != 1,
            "size_bytes": entry["largest_size_bytes"],
            "busbw": entry["busbw_at_largest_out_of_place"],
            **{key: entry[key] for key in ("ranks", "hosts", "rows")},
        }
    if "unit" not in entry:
        return {"tool": tool, "rows": entry["rows"], "latency_us": entry["t_avg_usec_at_smallest"]}
    scale = 1 if entry["unit"] == "Gb/sec" else 0.008388608
    return {
        "tool": tool,
        "rows": entry["rows"],
        "gbps": pytest.approx(entry["bw_average_at_largest"] * scale),
    }


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_corpus_as_it_is_and_as_a_paste(path):
    tool = path.parent.name
    expected = wanted(
        tool, json.loads(shared_file("corpus/expected.json").read_text())[f"{tool}/{path.name}"]
    )
    answer = explain(path.read_text()).as_json()
    assert {key: answer[key] for key in expected} == expected
    pasted = "\ufeff" + path.read_text().expandtabs().strip().replace("\n", "\r\n")
    assert explain(pasted).as_json() == answer


STAGED_OR_BROKEN = ("failed", "truncated", "independent", "fallback", "info-net-ib")


@pytest.mark.parametrize(
    "path", [p for p in CORPUS if not any(word in p.name for word in STAGED_OR_BROKEN)], ids=lambda p: p.stem
)
def test_healthy_logs_of_the_corpus_have_no_cause(path):
    explanation = explain(path.read_text())
    assert (explanation.causes, explanation.errors) == ((), ())


@pytest.mark.parametrize("name", ["plugin-name", "data-direct", "gdr-receive-only"])
def test_healthy_networks_have_no_cause(name):
    answer = explain((CAPTURES.parent / "samples" / "nccl" / f"{name}.txt").read_text()).as_json()
    assert (answer["transport"], answer["causes"]) == ("rdma", [])


def test_the_plateau_is_the_result_and_not_the_footer():
    explanation = shared("field-reports/mpijob-example")
    assert "32 ranks across 4 hosts: 295.38 GB/s busbw at 16 GiB" in words(explanation)
    assert "94.9049 GB/s is a mean over every size" in words(explanation)
    assert "run from 295 to 387 GB/s" in words(explanation)
    assert (explanation.as_json()["valid"], explanation.causes) == (True, ())


def test_old_open_mpi_and_the_wrong_ucx():
    explanation = shared("field-reports/hpc-sdk-thread")
    assert explanation.as_json()["tool"] == "mpirun"
    for cause in ("openmpi-too-old-for-hca", "ucx-wrong-library"):
        assert cause in explanation.causes
        assert CAUSES[cause].advice in words(explanation)


def test_gpus_without_a_near_hca_or_nvlink():
    text = words(shared("field-reports/topology-thread"))
    assert "Table 1: No near HCA for GPU2, GPU3: the nearest is on another CPU socket" in text
    assert "Table 1: No NVLink at all for GPU0, GPU1, GPU2, GPU3" in text
    assert "Table 2: No near HCA for GPU0, GPU2" in text
    assert "Table 2: No NVLink between GPU0-GPU3, GPU1-GPU2" in text
    assert "Table 1: Traffic" not in text
    assert "Table 2: Traffic of GPU0, GPU2" in text


def test_the_downtrained_slot_is_quoted():
    explanation = shared("field-reports/downtrain-report")
    assert (explanation.as_json()["valid"], explanation.causes) == (False, ("pcie-downtrain",))
    assert "Slot 36" in words(explanation)
    assert "4.22649, 8.40644, 29.2344, 62.4008 GB/s" in words(explanation)


@pytest.mark.parametrize(
    ("name", "valid", "first_cause"),
    [
        ("nccl/four-independent-runs-interleaved", False, "nccl-tests-without-mpi"),
        ("nccl/v2.17.6-two-runs-alltoall-sendrecv-2x8", False, None),
        ("nccl/info-net-ib-broadcast-2x1-a100", True, "peermem-missing"),
        ("nccl/net-socket-fallback-init-excerpt", False, "socket-fallback-no-libibverbs"),
        ("nccl/openib-warnings-2x1-h200", True, None),
        ("perftest/read-bw-gb-roce-sweep", True, None),
        ("perftest/write-bw-mb-ib-client-and-server-mixed", True, None),
        ("perftest/write-bw-gb-roce-sweep-failed-midway", False, "benchmark-failed"),
        ("nvidia-smi-topo/nic-legend-8gpu-8nic-nv18", True, None),
    ],
)
def test_causes_in_the_corpus(name, valid, first_cause):
    explanation = shared(f"corpus/{name}")
    assert (explanation.as_json()["valid"], next(iter(explanation.causes), None)) == (valid, first_cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("GPU0 X NV4 SYS", "GPU1 NV4 X SYS", "GPU2 SYS SYS X"), "nvlink-down"),
        (table("GPU0 X NV4 ERR!", "GPU1 NV4 X ERR!", "GPU2 ERR! ERR! X"), "gpu-needs-reset"),
        (table("GPU0 X NV18 NV16", "GPU1 NV18 X NV16", "GPU2 NV16 NV16 X"), "nvlink-down"),
        (table("GPU0 X NV4 PIX", "GPU1 NV4 X SYS", "NIC0 PIX SYS X"), "gpu-nic-affinity-wrong"),
        (
            table("GPU0 X NV4 PHB PHB", "GPU1 NV4 X PHB PHB", "NIC0 PHB PHB X PHB", "NIC1 PHB PHB PHB X"),
            "vm-flat-topology",
        ),
        (
            "RDMA_Write BW Test\n local address: LID 0000 QPN 0x1 PSN 0x1\n GID: " + "00:" * 15 + "00\n",
            "gid-empty-in-container",
        ),
        ("a:1:1 [0] NCCL INFO NET/Socket : Using [0]eth0:10.0.0.1<0>\n", "socket-fallback"),
    ],
)
def test_causes_that_no_message_names(text, cause):
    assert explain(text).causes == (cause,)


def test_wrong_values_are_not_valid():
    answer = explain(SOCKET_RUN.read_text().replace("0 OK", "3 FAILED")).as_json()
    assert (answer["valid"], answer["causes"][0]) == (False, "nccl-wrong-values")


def test_tcp_is_harmless_when_no_channel_uses_it():
    assert explain(SOCKET_RUN.read_text().replace("via NET/Socket/", "via P2P/")).causes == ()


def test_two_perftest_runs_are_not_one_result():
    client, server = (CAPTURES / "soft-roce" / f"write-bw-duration{end}.txt" for end in ("", "-server"))
    assert explain(client.read_text() + server.read_text()).as_json()["valid"]
    assert not explain(client.read_text() * 2).as_json()["valid"]


def test_osu():
    answer = explain("# OSU MPI Bandwidth Test v7.5\n# Size Bandwidth (MB/s)\n4194304 12000.00\n").as_json()
    assert (answer["tool"], answer["valid"], answer["gbps"]) == ("osu_bw", True, 96)


@pytest.mark.parametrize("source", [SOCKET_RUN, "-"], ids=["file", "stdin"])
def test_json(source):
    result = run(source, "--json", stdin=b"\xef\xbb\xbf" + SOCKET_RUN.read_bytes())
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        "tool": "nccl-tests",
        "valid": True,
        "causes": ["socket-fallback-no-devices", "socket-fallback"],
        "ranks": 2,
        "hosts": 1,
        "rows": 4,
        "size_bytes": 2**26,
        "busbw": 1.85,
        "transport": "socket",
        **dict.fromkeys(["gbps", "latency_us", "gpus", "nics", "first_error", "speed"]),
    }


def test_other_text_is_an_answer_and_not_an_error():
    result = run("-", "--json", stdin="a shopping list")
    assert (result.exit_code, json.loads(result.stdout)["tool"]) == (0, None)


def test_text_stays_text():
    output = run("-", stdin="\x1b]0;title\x07[bold]Couldn't connect to a:1[/x]\x9b\u202e\n").stdout
    assert "[bold]Couldn't connect to a:1[/x]" in output
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "Is a directory"),
        (lambda path: path.write_bytes(b"\xef\xbb\xbf \r\n"), "is empty"),
        (lambda path: path.write_text("NCCL WARN", "utf-16"), "is not UTF-8 text"),
        (lambda path: path.write_text("NCCL WARN", "utf-16-le"), "is not UTF-8 text"),
        (lambda path: path.write_text("a\nd\xe9j\xe0", "latin-1"), "is not UTF-8 text (line 2)"),
        (lambda path: path.write_bytes(bytes(command.MAX_LOG_MIB * 2**20 + 1)), "limit of 32 MiB"),
    ],
)
def test_refused_input(tmp_path, make, message):
    make(tmp_path / "log")
    result = run(tmp_path / "log", "--json")
    assert (result.exit_code, result.stdout) == (4, "")
    assert message in result.stderr


def test_the_command_loads_no_parser_until_it_runs():
    probe = "import sys, railcheck.cli.explain; print('railcheck.tools' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "False\n"
