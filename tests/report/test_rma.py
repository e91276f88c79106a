import base64
import re
import subprocess
import zipfile

import pytest
from report import samples

from railcheck.diagnose.results import Attachment, Part
from railcheck.report import rma


def unpacked(dossier, results, tmp_path):
    path = rma.write_bundle(dossier, results, tmp_path)
    assert path == tmp_path / rma.bundle_name(dossier)
    with zipfile.ZipFile(path) as bundle:
        bundle.extractall(tmp_path / "bundle")
        return {name: bundle.read(name) for name in bundle.namelist()}


def test_a_bundle_holds_the_dossier_and_its_checksums(tmp_path):
    results = samples.downtrained()
    files = unpacked(samples.dossier(results), results, tmp_path)
    assert b"x4" in files["output/01-lspci-vv.faulty.txt"]
    assert b"x16" in files["output/01-lspci-vv.healthy.txt"]
    assert b"mlx5_core" in files["logs/01-kernel-log.txt"]
    assert files["files/nvidia-bug-report.log.gz"] == b"\x1f\x8b\x00\xff"
    assert files["reproduce.sh"].endswith(b"# on gpu03\nib_write_bw -d mlx5_4\n")
    for fact in (
        "MT230002X004",
        "CH00002",
        "PCIe Slot 36",
        "2026-03-02 08:00:00 UTC",
        "360 Gb/s",
        "ipmitool",
    ):
        assert fact in files["summary.html"].decode()
    verified = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=tmp_path / "bundle", text=True)
    assert len(verified.splitlines()) == len(files) - 1


def test_it_names_no_node_but_the_part_and_its_partners(tmp_path):
    results = samples.downtrained()
    results.findings[0].where = "gpu[03,07], gpu07"
    everything = b"".join(unpacked(samples.dossier(results), results, tmp_path).values())
    assert set(re.findall(rb"gpu\d+", everything)) == {b"gpu02", b"gpu03", b"gpu04"}
    assert b"SIMULATED" not in everything


def test_a_simulated_bundle_says_so(tmp_path):
    results = samples.downtrained().model_copy(update={"simulated": True})
    files = unpacked(samples.dossier(results), results, tmp_path)
    assert all(b"SIMULATED" in files[name] for name in ("summary.html", "side-by-side.html", "reproduce.sh"))


@pytest.mark.parametrize(
    ("part", "name"),
    [
        (Part(type="hca", node="gpu03", hca="mlx5_4"), r"gpu03-mlx5_4"),
        (Part(type="hca", node="gpu03", hca="mlx5_4:2"), r"gpu03-mlx5_4-2-\w{6}"),
        (Part(type="cable", node="gpu03", hca="mlx5_4"), r"gpu03-mlx5_4-cable"),
        (Part(type="gpu", node="gpu03", gpu=0), r"gpu03-gpu0"),
        (Part(type="node", node="../../etc"), r"etc-pcie-downtrain-\w{6}"),
    ],
)
def test_bundle_names(part, name):
    dossier = samples.dossier(samples.downtrained()).model_copy(update={"parts": [part]})
    assert re.fullmatch(rf"rma/{name}\.zip", rma.bundle_name(dossier))


def test_text_from_nodes_stays_text(tmp_path):
    results = samples.hostile()
    dossier = samples.dossier(results)
    dossier.faulty = dossier.logs = [Attachment(title=samples.HOSTILE, text=samples.HOSTILE)] * 2
    dossier.files = {"../a": b"1", "/a": b"2"}
    dossier.reproduce = [f"# on {samples.HOSTILE}"]
    files = unpacked(dossier, results, tmp_path)
    assert len(files) == 11
    assert all(re.fullmatch(r"(\w+/)?\w[\w.-]*", name, re.ASCII) for name in files)
    assert b"<img" not in files["summary.html"] + files["side-by-side.html"]
    assert all(line.startswith(b"#") for line in files["reproduce.sh"].splitlines() if line)


def test_the_summary_prints_on_one_page_however_much_there_is_to_say(browser, tmp_path):
    results = samples.downtrained()
    dossier = samples.dossier(results)
    dossier.measurements *= 5
    dossier.finding.evidence = dossier.missing = ["a long sentence " * 40] * 20
    unpacked(dossier, results, tmp_path)
    browser.get((tmp_path / "bundle/summary.html").as_uri())
    assert len(re.findall(rb"/Type /Page\b", base64.b64decode(browser.print_page()))) == 1
