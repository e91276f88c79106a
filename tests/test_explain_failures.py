"""`explain` on failed runs, kernel logs and labelled output. The samples are written in the tools' form."""

from pathlib import Path

import pytest
from support.shared import shared_file

from railcheck.diagnose.explain.explanation import explain
from railcheck.diagnose.explain.text import as_text

HERE = Path(__file__).parent
WARN = "a:7:9 [0] net_ib.cc:1 NCCL WARN"
RULE = "-" * 74
FINISHED = (HERE / "captures/nccl/socket-2rank-info.txt").read_text().replace("via NET/Socket/", "via P2P/")
OPENIB = f"{RULE}\nWARNING: No preset parameters were found for the device that Open MPI\ndetected:\n{RULE}\n"


def sample(name):
    return (HERE / "samples/explain" / f"{name}.txt").read_text()


def words(text):
    return " ".join(as_text(explain(text)).split())


@pytest.mark.parametrize(
    ("name", "cause", "quoted"),
    [
        ("create-cq", "memlock-limit", "ibv_create_cq() failed"),
        ("cuda-reason", "launcher-failed", "invalid device ordinal"),
        ("gpu-registration", "peermem-missing", "Bad address"),
        ("hardware-xid", "gpu-xid", "149, NETIR_LINK_EVT Fatal"),
        ("nvls-bind", "fabric-manager-restarted-no-reset", "Failed to bind NVLink SHARP"),
        ("gid-read", "gid-empty-in-container", "ncclIbRoceGetVersionNum"),
        ("nvshmem-peermem", "peermem-missing", "neither nv_peer_mem"),
        ("ofi-no-device", "hca-missing", "fi_getinfo"),
        ("perftest-qp", "rdma-option-refused", "Unable to create QP"),
        ("reset-required", "gpu-xid", "NV_ERR_RESET_REQUIRED"),
        ("socket-connect", "bootstrap-ifname-differs", "Software caused connection abort"),
        ("srun-pmi", "launcher-failed", "direct launched"),
        ("wrong-lead", "memlock-limit", "ibv_create_cq failed"),
    ],
)
@pytest.mark.parametrize("before", ["", OPENIB], ids=["alone", "after a warning"])
def test_the_first_fatal_line_leads(name, cause, quoted, before):
    explanation = explain(before + sample(name))
    assert explanation.causes[0] == cause
    assert "openmpi-too-old-for-hca" not in explanation.causes
    assert quoted in explanation.as_json()["first_error"]
    assert quoted in as_text(explanation).splitlines()[1]


def test_harmless_messages_come_last():
    text = words(OPENIB + sample("wrong-lead"))
    assert text.index("ibv_create_cq") < text.index("did not stop this run") < text.index("No preset")


def test_an_echo_on_an_earlier_line_does_not_lead():
    text = f"{WARN} socketProgress: Connection closed by remote peer b<1>\n{sample('gpu-registration')}"
    assert explain(text).causes == ("peermem-missing",)


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        (f"{WARN} Proxy append out of bounds\na: Test NCCL failure common.cu:1 'x'", "Proxy append"),
        ("[1790000001.100200] [a:7:0] sys.c:1 UCX  ERROR failed to get boot id", "boot id"),
        (" Couldn't allocate PD\n Couldn't create IB resources", "allocate PD"),
        ("srun: error: a: task 0: Exited with exit code 1", "task 0"),
        ("ValueError: no such model\nsrun: error: a: task 0: Exited with exit code 1", "no such model"),
        (f"{RULE}\nThe specified mapping policy is not recognized:\n\n  Policy: x\n{RULE}", "mapping policy"),
        ("RuntimeError: something new", "something new"),
    ],
)
def test_a_failure_that_nobody_listed(text, quoted):
    answer = explain(text).as_json()
    assert quoted in answer["first_error"]
    assert answer["causes"] == ["benchmark-failed"]
    assert "failed, and no cause is known" in words(text)
    assert "What to try" in words(text)


def test_a_hang_on_one_host():
    assert explain(sample("hang")).causes == ("acs-enabled", "iommu-translating")


def test_a_hang_across_hosts():
    assert explain(sample("hang").replace("lime3", "lime4", 1)).causes[0] == "gid-index-wrong"


def test_a_hang_before_the_table():
    assert explain(sample("hang").partition("out-of-place")[0]).causes[0] == "bootstrap-ifname-differs"


@pytest.mark.parametrize("capture", ["nccl/socket-2rank-info", "soft-roce/write-bw-duration"])
def test_no_cut_of_a_run_is_called_faultless(capture):
    lines = (HERE / "captures" / f"{capture}.txt").read_text().splitlines(keepends=True)
    for count in range(8, len(lines), max(1, len(lines) // 20)):
        cut = explain("".join(lines[:count]))
        assert cut.as_json()["valid"] or "No known fault" not in as_text(cut)


def test_a_finished_run_got_past_the_errors_before_it():
    noise = f"ssh: Could not resolve hostname worker-0\n{WARN} Something new\n"
    assert explain(noise + FINISHED).causes == ()
    assert explain(FINISHED + noise).causes[0] == "launcher-ssh"


def test_an_old_open_mpi_is_why_tcp_was_tried():
    tcp = "[a][[1,1],4][btl_tcp_endpoint.c:626] received unexpected process identifier [[1,1],5]"
    assert explain(OPENIB + tcp).causes == ("openmpi-too-old-for-hca", "mpi-picks-docker0")
    assert (
        explain(shared_file("field-reports/hpc-sdk-thread.txt").read_text()).causes[0]
        == "openmpi-too-old-for-hca"
    )


@pytest.mark.parametrize(
    "stamp",
    [
        "[ 1234.567890] ",
        "[Mon Mar  2 10:00:00 2026] ",
        "Mar 02 10:00:00 gpu01 kernel: ",
        "2026-03-02T10:00:00+0000 gpu01 kernel: ",
        "kern  :warn  : 2026-03-02T10:00:00,123456+00:00 ",
    ],
)
@pytest.mark.parametrize(
    ("message", "causes"),
    [
        ("NVRM: Xid (PCI:0000:1b:00): 79, pid=1, GPU has fallen off the bus.", ("gpu-off-bus",)),
        (
            "NVRM: Xid (PCI:0000:1b:00): 48, pid=1, An uncorrectable double bit error",
            ("gpu-xid", "hbm-row-remap"),
        ),
        ("NVRM: Xid (PCI:0000:1b:00): 13, pid=1, Graphics Exception", ()),
        ("NVRM: Xid (PCI:0000:1b:00): 999, pid=1, Something new", ("xid-unknown",)),
        ("ata1: Failed to resume link: error -5", ()),
        ("DMAR: [DMA Read NO_PASID] Request device [1b:00.0] fault", ("iommu-translating", "acs-enabled")),
    ],
)
def test_kernel_logs(stamp, message, causes):
    explanation = explain(f"{stamp}usb 1-1: new device\n{stamp}{message}\n")
    assert (explanation.as_json()["tool"], explanation.causes) == ("kernel-log", causes)


def test_only_a_link_that_was_up_flaps():
    down, up = (f"[   12.000000] mlx5_core 0000:5e:00.0 eth2: Link {state}\n" for state in ("down", "up"))
    assert (explain(down + up).causes, explain(down + up + down).causes) == ((), ("link-flap",))


@pytest.mark.parametrize(
    ("device", "link", "causes"),
    [
        ("15b3:1021", "32.0 GT/s PCIe x8", ("pcie-downtrain",)),
        ("15b3:101e", "2.5 GT/s PCIe x1", ()),
        ("10de:2330", "2.5 GT/s PCIe x16", ()),
        ("10de:2330", "32.0 GT/s PCIe x8", ("gpu-pcie-downtrain",)),
        ("144d:a80a", "16.0 GT/s PCIe x2", ()),
    ],
)
def test_the_kernels_line_about_pcie_bandwidth(device, link, causes):
    text = (
        f"[    1.000000] pci 0000:09:00.0: [{device}] type 00 class 0x020000\n"
        f"[    1.000001] pci 0000:09:00.0: 2.000 Gb/s available PCIe bandwidth, limited by {link} link "
        "at 0000:00:05.0 (capable of 504.112 Gb/s with 32.0 GT/s PCIe x16 link)\n"
    )
    assert explain(text).causes == causes
    assert explain("[    0.000000] Hypervisor detected: KVM\n" + text).causes == ()


def test_a_guests_pcie_line_says_nothing_of_the_real_link():
    text = words(sample("vm-pcie-line"))
    assert "says nothing of the real link" in text
    assert "eseat" not in text


def test_rows_labelled_piece_by_piece():
    answer = explain(sample("rank-label")).as_json()
    assert (answer["rows"], answer["size_bytes"], answer["busbw"]) == (4, 2**27, 5.9)
    assert "falls from 38.4" in words(sample("rank-label"))


@pytest.mark.parametrize(
    "label",
    [
        " 0: ",
        "[0] ",
        "[1,0]<stdout>:",
        "[prterun-a-7@1,0]<stdout>: ",
        "[default0]:",
        "[rank0]: ",
        "[pod/test-launcher/main] ",
        "[pod/test-launcher/main] 2026-03-02T10:00:00.123456789Z [1,0]<stdout>:",
        "gpu01: ",
        "> ",
    ],
)
@pytest.mark.parametrize(
    "capture", ["nccl/socket-2rank-info", "soft-roce/write-bw-duration", "soft-roce/write-lat"]
)
def test_labels_change_nothing(label, capture):
    text = (HERE / "captures" / f"{capture}.txt").read_text()
    labelled = "".join(label + line for line in text.splitlines(keepends=True))
    assert explain(labelled).as_json() == explain(text).as_json()


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_line_endings_change_nothing(ending):
    text = sample("wrong-lead")
    assert as_text(explain(text.replace("\n", ending))) == as_text(explain(text))
