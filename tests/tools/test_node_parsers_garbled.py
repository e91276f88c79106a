"""Damaged output raises nothing but Unreadable, and cutting a faulty sample short never heals it."""

import re
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.node_samples import capture, corpus, sample

from railcheck.tools import (
    Unreadable,
    clock,
    containers,
    dcgmi,
    direct,
    dmidecode,
    ethtool,
    host_addresses,
    ibnetdiscover,
    ibqueryerrors,
    ibv_devinfo,
    imex,
    ip,
    kernel_log,
    lldpad,
    lldpd,
    lscpu,
    lspci,
    meminfo,
    memlock,
    mlnx_qos,
    mlxconfig,
    mlxlink,
    nvidia_smi,
    ofed_info,
    ping,
    sinfo,
    sysfs,
    versions,
)

SAMPLE = "0, 00000000:2F:00.0, P0, 100, 5, 5, 16, 16, Active, Active, Not Active\n"
NO_REPLY = "30 packets transmitted, 0 received, 100% packet loss\n"
XID = "[    0.000000] Linux version 6.8\n[  900.5] NVRM: Xid (PCI:0000:05:00): 119, fallen off the bus\n"
parse_lldptool = partial(lldpad.parse, interface="eth2")

# Each entry: the parser, what loads its sample, and the sample's name or text.
SAMPLES = [
    (nvidia_smi.parse, capture, "gpu/smi-q.txt"),
    (nvidia_smi.parse_samples, str, SAMPLE),
    (nvidia_smi.parse_nvlinks, corpus, "nvidia-smi-nvlink/8x-v100-inactive-links.txt"),
    (nvidia_smi.parse_processes, str, "pid, process_name, used_gpu_memory [MiB]\n41, python, 7 MiB\n"),
    (kernel_log.parse, str, XID),
    (kernel_log.parse, corpus, "dmesg/xid-119-gsp-timeout.txt"),
    (kernel_log.parse, corpus, "dmesg/xid-13-43-decoded-iso.txt"),
    (kernel_log.parse_uptime_s, str, "1000.00 63000.12"),
    (lspci.parse, corpus, "lspci/esc8000a-connectx7.txt"),
    (dmidecode.parse, corpus, "dmidecode/slots-dell-dss7500-excerpt.txt"),
    (dmidecode.parse_dimms, sample, "node/dmidecode-memory.txt"),
    (imex.parse, str, "Node #0   * 192.0.2.1 *  - READY   - Version: 580.82.07\nDomain State: UP\n"),
    (lscpu.parse, capture, "node/lscpu.txt"),
    (meminfo.parse_total_gib, str, "MemTotal:  2113364412 kB\n"),
    (clock.parse_chrony, sample, "node/chronyc.txt"),
    (clock.parse_systemd, str, "System clock synchronized: no\n"),
    (mlxconfig.parse, corpus, "mlxconfig/query-e-changed-rows-excerpt.txt"),
    (mlxlink.parse, corpus, "mlxlink/mft4.34-400g-dr4-module-counters.json"),
    (mlxlink.parse, corpus, "mlxlink/unattributed-mft4.24-ib-counters-grep-excerpt.txt"),
    (mlnx_qos.parse, corpus, "mlnx_qos/trust-dscp-pfc-prio3.txt"),
    (ibv_devinfo.parse, corpus, "ibv_devinfo/connectx3-ib.txt"),
    (ofed_info.parse, corpus, "ofed_info/ofed-internal-5.0.txt"),
    (ip.parse_interfaces, capture, "node/ip-addr.json"),
    (ip.parse_source_rules, str, '[{"src":"10.1.0.0","srclen":24,"table":"101"}]'),
    (ping.parse, str, NO_REPLY),
    (lldpd.parse, capture, "node/lldpctl-json0.txt"),
    (lldpd.parse, corpus, "lldpctl/json-h3c-two-interfaces.json"),
    (lldpd.parse, corpus, "lldpctl/keyvalue-juniper-qfx.txt"),
    (lldpd.parse, corpus, "lldpctl/plain-cumulus-sn5600.txt"),
    (parse_lldptool, corpus, "lldptool/dell-vrtx.txt"),
    (ibnetdiscover.parse, corpus, "ibnetdiscover/ndr-two-leaves-excerpt.txt"),
    (ibnetdiscover.parse, corpus, "ibnetdiscover/ports-format-edr-excerpt.txt"),
    (dcgmi.parse, corpus, "dcgmi-diag/4.2.3-level1-software-fail.json"),
    (sysfs.parse_rate_gbps, str, "400 Gb/sec (4X NDR)"),
    (sysfs.parse_gid, str, "0000:0000:0000:0000:0000:ffff:c0a8:3201"),
    (sysfs.parse_aer_total, str, "RxErr 1\nTOTAL_ERR_COR 1"),
    (versions.parse_nccl_path, str, "1 libs found in cache\n\tlibnccl.so.2 (libc6) => /lib/libnccl.so.2\n"),
    (memlock.parse_limit_bytes, str, "Max locked memory  65536  65536  bytes\n"),
    (containers.parse_digest, str, f"tools@sha256:{'a' * 64} sha256:{'b' * 64}\n"),
    (ethtool.parse_statistics, str, "NIC statistics:\n  rx_prio3_pause: 1200\n  rx_discards_phy: 35\n"),
    (ibqueryerrors.parse, capture, "ibsim/erroring-link.ibqueryerrors.txt"),
    (memlock.parse_is_exempt, str, "Name:\tsh\nCapEff:\t000001ffffffffff\n"),
    (mlxlink.parse_pcie, str, "RX Errors : 0\nTX Errors : 9\nCRC Error dllp : 2\nCRC Error tlp : 31\n"),
]
MAY_BE_EMPTY = [
    (direct.parse, str, '{"event": "row", "bytes": 1048576, "seconds": 0.001, "wrong": 0}\n' * 2),
    (direct.parse_id, str, f'{{"event": "id", "id": "{"ab" * 128}"}}'),
    (host_addresses.parse, capture, "node/ip-addr.json"),
    (ip.parse_names, capture, "node/ip-addr.json"),
    (kernel_log.parse_host_errors, str, "[ 9.5] EDAC MC0: 1 UE memory read error on CPU_SrcID#0\n"),
    (kernel_log.parse_pasted, str, XID),
    (sinfo.parse, capture, "slurm/sinfo.txt"),
]
"""These give lists of events or things, so that no output is no error."""

JUNK = st.sampled_from(
    ["", "\n", "N/A", "null", "[]", "{}", '""', "-1", "1e999", "9" * 5000, "²", "\ufffd", "\x00"]
) | st.text(max_size=4)
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 3), JUNK), min_size=1, max_size=4)


def seeded(examples):
    return settings(derandomize=True, database=None, deadline=None, max_examples=examples)


def garble(text, edits):
    """Replace whole tokens, since changing single bytes would rarely get past a JSON decoder."""
    tokens = re.findall(r'"[^"\n]*"\s*|\w+\s*|.\s*', text, re.DOTALL)
    for position, length, junk in edits:
        start = position % len(tokens)
        tokens[start : start + length] = [junk]
    return "".join(tokens)


@pytest.mark.parametrize(
    ("parse", "load", "source"),
    SAMPLES + MAY_BE_EMPTY,
    ids=[repr(source[:40]) for _, _, source in SAMPLES + MAY_BE_EMPTY],
)
@seeded(40)
@given(edits=EDITS, cut=st.none() | st.integers(0, 10**6))
def test_damage_raises_only_unreadable(parse, load, source, edits, cut):
    text = garble(load(source), edits)
    with suppress(Unreadable):
        parse(text if cut is None else text[: cut % (len(text) + 1)])


@pytest.mark.parametrize(
    "parse", list(dict.fromkeys(parse for parse, _, _ in SAMPLES if parse is not parse_lldptool))
)
@pytest.mark.parametrize("text", ["", "\n", "[]", "{}", "sudo: a password is required\n"])
def test_no_output_is_never_a_reading(parse, text):
    with pytest.raises(Unreadable):
        parse(text)


def remap_failed():
    text = re.sub(r"(Remapping Failure Occurred +: )No", r"\1Yes", capture("gpu/smi-q.txt"))
    return nvidia_smi.parse, text, lambda report: not report.gpus[0].remap_failed


def fabric_unready():
    text = re.sub(r"(  State +: )N/A", r"\1In Progress", capture("gpu/smi-q.txt"))
    return nvidia_smi.parse, text, lambda report: report.gpus[0].fabric_state in (None, "Completed")


def throttled():
    return nvidia_smi.parse_samples, SAMPLE, lambda samples: not samples[0].slowdowns


def nvlink_down():
    text = corpus("nvidia-smi-nvlink/1x-h200-all-up.txt").replace("17: 26.562 GB/s", "17: <inactive>")
    return nvidia_smi.parse_nvlinks, text, lambda active: active[0] == 18


def xid_read_as_harmless():
    return kernel_log.parse, XID, lambda log: any(not xid.hardware for xid in log.xids)


def acs_on():
    text = corpus("lspci/esc8000a-connectx7.txt").replace(
        "ACSCtl: SrcValid- TransBlk- ReqRedir-", "ACSCtl: SrcValid+ TransBlk- ReqRedir+"
    )
    return lspci.parse, text, lambda devices: devices["0000:21:00.0"].acs_redirects is False


def link_type_changes_at_boot():
    text = "Description: ConnectX-7; NDR IB\nConfigurations: Default Current Next Boot\n"
    text += "  NUM_OF_VFS 8 8 8\n* LINK_TYPE_P1 ETH(2) ETH(2) IB(1)\n"
    return mlxconfig.parse, text, lambda ports: not ports or ports[1].next_boot == "ethernet"


def bit_errors():
    text = "State : Active\nEffective Physical BER : 1E-05\n"
    return mlxlink.parse, text, lambda link: link.effective_ber not in (None, 1e-5)


def pfc_on_an_extra_priority():
    text = corpus("mlnx_qos/trust-dscp-pfc-prio3.txt").replace("1   0   0   0   0", "1   0   0   0   1")
    return mlnx_qos.parse, text, lambda qos: qos.pfc_priorities == {3}


def small_mtu():
    text = corpus("ibv_devinfo/connectx3-ib.txt").replace("active_mtu:\t\t4096", "active_mtu:\t\t1024")
    return ibv_devinfo.parse, text, lambda ports: ports["mlx4_0", 1].active_mtu != 1024


def peer_silent():
    return ping.parse, NO_REPLY, lambda result: result == "replied"


def cable_in_port_46_not_4():
    text = corpus("lldpctl/keyvalue-cumulus.txt")
    return lldpd.parse, text, lambda neighbours: any(each.port != "swp46" for each in neighbours)


def cable_in_port_14_not_1():
    text = corpus("lldptool/cisco-nexus-dcbx.txt")
    return parse_lldptool, text, lambda neighbours: any(each.port != "Ethernet1/14" for each in neighbours)


def narrow_link_between_switches():
    text = corpus("ibnetdiscover/qdr-8-switches.txt").replace("4xFDR10", "1xFDR10")
    return (
        ibnetdiscover.parse,
        text,
        lambda fabric: fabric.complete and all(link.width == 4 for link in fabric.links),
    )


def diagnostic_failed():
    text = corpus("dcgmi-diag/4.5.2-level2-software-fail-others-pass.json")
    return dcgmi.parse, text, lambda diagnostic: not diagnostic.failures


@pytest.mark.parametrize(
    "fault",
    [
        remap_failed,
        fabric_unready,
        throttled,
        nvlink_down,
        xid_read_as_harmless,
        acs_on,
        link_type_changes_at_boot,
        bit_errors,
        pfc_on_an_extra_priority,
        small_mtu,
        peer_silent,
        cable_in_port_46_not_4,
        cable_in_port_14_not_1,
        narrow_link_between_switches,
        diagnostic_failed,
    ],
)
@seeded(60)
@given(data=st.data())
def test_truncation_never_heals_a_fault(fault, data):
    parse, text, looks_healthy = fault()
    assert not looks_healthy(parse(text))
    with suppress(Unreadable):
        assert not looks_healthy(parse(text[: data.draw(st.integers(0, len(text)))]))
