"""Each simulated fault that earns a bundle, beside a second fault that must stay out of it."""

import html
import re
from zipfile import ZipFile

import pytest
from support.lean_run import lean_run_with_evidence
from support.planted import BROKEN_PARTS, SLOW_PARTS, Kind, Planted
from support.rehearsal import write_inventory

from railcheck.diagnose.causes import CAUSES
from railcheck.judge.subject import Subject
from railcheck.report import rma
from railcheck.report.bundle_contents import contents_for, deserves_bundle
from railcheck.report.text import quantity
from railcheck.simulator import faults

OTHER_FAULT = "hca-slow@gpu06/mlx5_0:factor=0.31"
DECIDING = {
    "pcie-downtrain": r"x4\b|width: ?4\b",
    "pcie-downtrain:width=8": r"x8\b|width: ?8\b",
    "gpu-pcie-downtrain": r"x[48]\b|width: ?[48]\b",
    "pcie-errors": r"TOTAL_ERR_COR [1-9]",
    "pcie-errors:kind=under-load": r"counted [1-9]\d* PCIe errors",
    "hca-missing": r"mlx5_1",
    "port-down": r"DOWN|Polling|Disabled",
    "link-rate-below-design": r"200 Gb",
    "dirty-optics": r"Rx Power",
    "link-errors": r"BER",
    "link-flap": r"link_downed: ?[1-9]",
    "link-flap:factor=1": r"link_downed: ?[1-9]",
    "link-fault": r"Opcode: [1-9]",
    "transceiver-fault": r"Fault",
    "transceiver-hot": r"Temperature",
    "gpu-missing": r"Attached GPUs : 1",
    "gpu-ecc-errors": r"Uncorrectable[\w -]* : [1-9]",
    "hbm-row-remap:state=failed": r"Remapping Failure Occurred : Yes",
    "gpu-xid": r"Xid .*: 48",
    "gpu-xid:when=load": r"Xid .*: 48",
    "gpu-off-bus": r"fallen off the bus",
    "gpu-model-wrong": r"Product Name : ",
    "nvlink-down": r"<inactive>",
    "dimm-missing": r"No Module Installed",
    "memory-errors:hours_ago=0.1": r"EDAC",
    "inforom-corrupt": r"(?i)inforom",
    "gpu-thermal-throttle": r"(?i)slowdown",
    "dcgm-failed": r"DCGM|dcgm",
    "gpu-corruption": r"1 wrong word",
    "hbm-errors": r"wrong",
    "nccl-wrong-values": r"wrong",
    "gpu-needs-reset": r"GPU Recovery Action : Reset",
    "nvme-missing": r"NVMe disks is 7",
}
"""Where no benchmark's figure decides."""
FURTHER = [
    *(Kind(text, "port", "cable") for text in ("link-fault", "transceiver-hot", "packets-lost")),
    *(Kind(text, "port", "hca") for text in ("hca-health", "incast-slow")),
    *(Kind(text, "gpu", "gpu") for text in ("inforom-corrupt", "gpu-too-hot", "gpu-needs-reset")),
    Kind("gpu-load-failed", "gpu", "gpu"),
    *(Kind(text, "node", "node") for text in ("machine-check", "nvme-reset", "nvme-missing")),
    Kind("leaf-slow", "leaf", "switch"),
]
KINDS = [*BROKEN_PARTS, *SLOW_PARTS, *FURTHER]
ONLY_SUSPECTED = {
    *("benchmark-hangs", "packets-lost", "hca-health", "incast-slow"),
    *("gpu-load-failed", "machine-check", "nvme-reset"),
}
NO_PART_TO_RETURN = {"node-rebooted", "miscabled-rail", "nvlink-switch-slow", "switch-link-down"}
BETWEEN_SWITCHES = {"switch-link-errors": r"SymbolErrorCounter", "switch-link-degraded": r"2x"}


def words_of(page):
    return " ".join(
        html.unescape(
            re.sub(r"(?s)<style.*?</style>|</?mark>|(<[^>]*>)", lambda tag: " " * bool(tag[1]), page)
        ).split()
    )


def bundled(finding, results, judged, folder):
    dossier = contents_for(finding, results, judged)
    with ZipFile(rma.write_bundle(dossier, results, folder)) as bundle:
        return dossier, {name: bundle.read(name).decode(errors="replace") for name in bundle.namelist()}


@pytest.mark.parametrize("cause", BETWEEN_SWITCHES)
def test_the_bundle_of_a_link_between_switches(tmp_path, cause):
    fabric = {"link_layer": "infiniband", "mtu": 4096, "rails": [{"hca": "mlx5_0"}, {"hca": "mlx5_1"}]}
    inventory = write_inventory(tmp_path, 8, gpus=False, fabric=fabric)
    rows = [f"gpu0{n},mlx5_{rail},leaf{n // 5}-rail{rail},{n}" for n in range(1, 9) for rail in (0, 1)]
    (tmp_path / "cabling.csv").write_text("\n".join(["node,hca,switch,port", *rows]))
    inventory.write_text(inventory.read_text() + "cabling: cabling.csv")
    arguments = [f"--fault={cause}@gpu02/mlx5_1", f"--fault={OTHER_FAULT}"]
    results, judged = lean_run_with_evidence(inventory, tmp_path / "run", arguments)
    [finding] = [each for each in results.findings if each.cause == cause]
    assert deserves_bundle(finding)
    dossier, files = bundled(finding, results, judged, tmp_path)
    first_page = words_of(files["summary.html"])
    assert "leaf0-rail1" in {part.switch for part in dossier.parts}
    assert all(part.switch in first_page for part in dossier.parts)
    assert re.search(BETWEEN_SWITCHES[cause], first_page), first_page
    assert "gpu06" not in "".join(files.values())


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.text)
def test_a_bundle_names_its_part_shows_what_decided_and_holds_no_other_finding(tmp_path, kind):
    planted = Planted(kind, "gpu02", 1)
    keys = {"expect": {"gpus": 2}, "dcgm_level": 1, "rdma": {"incast": kind.cause == "incast-slow"}}
    inventory = write_inventory(tmp_path, 8, leaves=2, **keys)
    arguments = [f"--fault={planted}", f"--fault={OTHER_FAULT}"]
    results, judged = lean_run_with_evidence(inventory, tmp_path / "run", arguments)
    [other] = [each for each in results.findings if each.where == "gpu06 mlx5_0"]
    own = [each for each in results.findings if each is not other and deserves_bundle(each)]
    assert len(own) == (kind.text not in ONLY_SUSPECTED), [each.headline for each in results.findings]
    if not own:
        return

    dossier, files = bundled(own[0], results, judged, tmp_path)
    first_page, part = words_of(files["summary.html"]), dossier.parts[0]

    if kind.on == "leaf":
        assert part.switch == "leaf1-rail1"
    else:
        assert (part.node, part.hca) == ("gpu02", planted.hca)
        assert part.gpu == (1 if kind.on == "gpu" else None) or kind.cause == "gpu-missing"
    assert all(each in first_page for each in (part.node, part.switch, part.serial, part.pci) if each)
    if kind.text in DECIDING:
        assert re.search(DECIDING[kind.text], first_page), first_page
    else:
        failed = next(each for each in dossier.measurements if not each.ok and each.value is not None)
        assert quantity(failed.value, failed.unit) in first_page
    assert not [name for name, text in files.items() if other.parts[0].serial in text]
    assert all(Subject("gpu06", "mlx5_0") not in each.subjects for each in dossier.measurements)
    assert dossier.control != "gpu06"
    assert all(
        any(each.node == part.node for each in one.subjects)
        for one in dossier.measurements
        if not one.ok and part.node
    )


def test_every_simulated_fault_of_hardware_is_tried():
    of_hardware = {name for name in faults.CAUSES if name in CAUSES and CAUSES[name].kind == "hardware"}
    assert of_hardware - {kind.cause for kind in KINDS} == NO_PART_TO_RETURN | BETWEEN_SWITCHES.keys()
