from datetime import datetime, timezone

import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, kernel_log

BOOT = "[    0.000000] Linux version 6.8.0\n"


def utc(*moment):
    return datetime(*moment, tzinfo=timezone.utc).timestamp()


def test_gsp_timeouts_with_calendar_stamps():
    log = kernel_log.parse(corpus("dmesg/xid-119-gsp-timeout.txt"))
    assert [(xid.code, xid.pci, xid.hardware) for xid in log.xids] == [(119, "0000:9b:00.0", True)] * 5
    assert log.xids[-1].at == utc(2025, 2, 23, 16, 30, 13)
    assert (log.wrapped, log.starts_at) == (True, utc(2025, 2, 23, 16, 24, 18))


def test_application_errors_with_iso_stamps():
    xids = kernel_log.parse(corpus("dmesg/xid-13-43-decoded-iso.txt")).xids
    assert [(xid.code, xid.hardware) for xid in xids] == [(13, False)] * 16 + [(43, False)]
    assert xids[-1].at == pytest.approx(utc(2025, 1, 21, 4, 41, 44, 287197), abs=1e-3)


def test_stamps_since_boot():
    line = "[  900.500000] NVRM: Xid (PCI:0000:05:00 GPU-I:05): 95, pid=7, Uncontained"
    log = kernel_log.parse(BOOT + line)
    (xid,) = log.xids
    assert (xid.code, xid.pci, xid.at, xid.line, xid.hardware) == (95, "0000:05:00.0", 900.5, line, True)
    assert (log.wrapped, log.starts_at) == (False, 0)
    assert kernel_log.parse_uptime_s("1000.00 63000.12") == 1000


def test_a_log_that_starts_late_has_wrapped():
    log = kernel_log.parse("[86400.000000] eth0: link up\n")
    assert (log.wrapped, log.starts_at, log.xids) == (True, 86400, ())


def test_the_journal_of_the_previous_boot():
    log = kernel_log.parse(
        "2025-03-01T10:00:00+0000 gpu01 kernel: Linux version 6.8.0\n"
        "2025-03-01T13:00:00+0100 gpu01 kernel: NVRM: Xid (PCI:0000:05:00): 48, DBE\n"
    )
    assert (log.wrapped, log.xids[0].at) == (False, utc(2025, 3, 1, 12))


def test_switch_errors_are_kept_apart():
    log = kernel_log.parse(
        BOOT + "[ 9.0] nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 12028, Non-fatal, Link 32\n"
        "[ 9.1] nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30 LTSSM Fault Up\n"
    )
    assert log.xids == ()
    assert [(sxid.code, sxid.hardware) for sxid in log.sxids] == [(12028, False), (20034, True)]


@pytest.mark.parametrize(("severity", "hardware"), [("Fatal", True), ("Nonfatal", False)])
def test_nvlink5_errors_state_their_severity(severity, hardware):
    log = kernel_log.parse(BOOT + f"[ 9.0] NVRM: Xid (PCI:0008:01:00): 145, RLW_REMAP {severity} XC0 i0\n")
    assert log.xids[0].hardware is hardware


@pytest.mark.parametrize(
    "message",
    [
        "[ 9.0] NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.\n",
        "[ 9.0] NVRM: Xid (PCI:0000:18:00): 79, pid=1, GPU has fallen off the bus.\n",
        "[ 9.0] NVRM: The NVIDIA GPU 0000:18:00.0\n"
        "   NVRM: (PCI ID: 10de:2330) installed in this system has\n"
        "   NVRM: fallen off the bus and is not responding to commands.\n",
    ],
)
def test_fallen_off_the_bus(message):
    (event,) = kernel_log.parse(BOOT + message).off_bus
    assert (event.pci, event.at) == ("0000:18:00.0", 9)


@pytest.mark.parametrize(
    "text",
    [
        "dmesg: read kernel buffer failed: Operation not permitted\n",
        BOOT + "[ 9.0] NVRM: Xid (PCI:0000:18:00): 7",
    ],
)
def test_a_denied_or_broken_log_is_not_clean(text):
    with pytest.raises(Unreadable):
        kernel_log.parse(text)


@pytest.mark.parametrize(
    ("message", "judgement"),
    [
        ("46, GPU stopped processing", "hardware"),
        ("155, NVLink software-defined error", "hardware"),
        ("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)", "hardware"),
        ("154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)", "hardware"),
        ("154, GPU recovery action changed from 0x4 (Drain and Reset) to 0x0 (None)", "harmless"),
        ("154, GPU recovery action changed", "unknown"),
        ("149, NETIR_LINK_EVT", "unknown"),
        ("31, pid=7, MMU Fault", "harmless"),
        ("45, pid=7, Ch 00000002 caused by previous Xid 149", "harmless"),
        ("999, something new", "unknown"),
    ],
)
def test_what_an_xid_means(message, judgement):
    (xid,) = kernel_log.parse(f"{BOOT}[ 9.0] NVRM: Xid (PCI:0000:1b:00): {message}\n").events
    assert xid.judgement == judgement


def test_the_driver_can_require_a_reset_without_an_xid():
    line = "[ 9.0] NVRM: nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED]"
    (event,) = kernel_log.parse(BOOT + line).events
    assert (event.hardware, event.pci, event.line) == (True, "", line)
    assert event.title == "a message that the driver requires a GPU reset"


@pytest.mark.parametrize(
    "prefix", ["", "kernel: ", "Mar  1 10:00:00 gpu01 kernel: ", "[Sa Mär  1 10:00:00 2025] ", "[ 9.0] "]
)
def test_a_pasted_log_needs_no_time_stamps(prefix):
    lines = [
        "NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.",
        "nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30 LTSSM Fault Up",
        "NVRM: Xid (PCI:0000:2a:00): 13, pid=7, Graphics Exception",
        "NVRM: Xid (PCI:0000:2a",
    ]
    events = kernel_log.parse_pasted("".join(f"{prefix}{line}\n" for line in lines))
    assert [(xid.code, xid.pci, xid.hardware) for xid in events] == [
        (79, "0000:18:00.0", True),
        (20034, "0000:c1:00.0", True),
        (13, "0000:2a:00.0", False),
    ]
    assert events[0].line == prefix + lines[0]


def test_errors_of_the_host_come_with_their_part_and_time():
    log = BOOT + "[   12.5] nvme nvme2: I/O 239 QID 1 timeout, reset controller\n"
    log += "[   99.0] EDAC MC1: 1 UE memory read error on CPU_SrcID#0_MC#1_Chan#0\n"
    assert [(each.part, each.at) for each in kernel_log.parse_host_errors(log)] == [
        ("memory", 99),
        ("nvme", 12.5),
    ]
