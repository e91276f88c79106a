"""Hardware is confirmed last: only once each setting that could give its symptom is read and sound."""

from collections import defaultdict
from collections.abc import Iterator

from railcheck.diagnose.causes import SITE_CAUSES
from railcheck.diagnose.leads import Lead
from railcheck.inventory.ranges import fold
from railcheck.judge.checking import Failure, NotApplicable, NotChecked
from railcheck.judge.facts import Fleet, Port
from railcheck.judge.facts.port_link import FULL_MEMBER
from railcheck.measure.asking import Answer, static_answers

_PARTITION = "pkeys"
"""No check: where the inventory names no key, it only matters that a port's fits its partners'."""

SETTINGS = {
    _PARTITION: "InfiniBand partition",
    "test_hca_firmware": "HCA firmware version",
    "test_mtu": "MTU",
    "test_path_mtu": "MTU of the path",
    "test_ip_unique": "unique addresses",
    "test_arp_flux": "ARP settings",
    "test_qos": "trust mode and PFC",
    "test_link_mode": "link mode",
    "test_ip_address": "rail address",
    "test_roce_gid": "RoCE v2 GID",
    "test_reverse_path": "reverse-path filter",
    "test_kernel_modules": "kernel modules",
    "test_memlock": "locked-memory limit",
    "test_acs": "PCIe ACS",
    "test_iommu": "IOMMU mode",
    "test_gpudirect_driver": "GPUDirect driver",
    "test_gpu_distance": "the HCA's distance from its GPU",
    "test_nvidia_driver": "NVIDIA driver",
    "test_fabric_manager": "Fabric Manager",
    "test_fabric_state": "NVSwitch fabric state",
    "test_gpu_modes": "MIG and compute mode",
    "test_gpu_power_limit": "GPU power limit",
}
"""By the check that reads it."""

_SLOW_A_PORT = (
    "test_hca_firmware",
    "test_mtu",
    "test_path_mtu",
    "test_ip_unique",
    "test_arp_flux",
    "test_qos",
)
_STOP_A_PORT = (
    _PARTITION,
    "test_link_mode",
    "test_ip_address",
    "test_roce_gid",
    "test_reverse_path",
    "test_kernel_modules",
    "test_memlock",
)
_STOP_THE_GPUS = ("test_nvidia_driver", "test_fabric_manager", "test_gpu_modes")
_DIVERT_DMA = ("test_acs", "test_iommu")

MIMICS = {
    "hca-slow": _SLOW_A_PORT,
    "port-no-traffic": _SLOW_A_PORT + _STOP_A_PORT,
    "leaf-slow": _SLOW_A_PORT + _STOP_A_PORT,
    "gpudirect-slow": (
        *_SLOW_A_PORT,
        *_STOP_THE_GPUS,
        *_DIVERT_DMA,
        "test_gpudirect_driver",
        "test_gpu_distance",
        "test_memlock",
        _PARTITION,
    ),
    "nvlink-slow": (*_STOP_THE_GPUS, *_DIVERT_DMA, "test_fabric_state"),
    "nccl-wrong-values": ("test_nvidia_driver", *_DIVERT_DMA),
    "gpu-slow": (*_STOP_THE_GPUS, "test_gpu_power_limit"),
    "hbm-slow": (*_STOP_THE_GPUS, "test_gpu_power_limit"),
    "host-copy-slow": (*_STOP_THE_GPUS, "test_iommu"),
    "gpu-corruption": ("test_nvidia_driver",),
    "nvlink-down": _STOP_THE_GPUS,
    "dcgm-failed": _STOP_THE_GPUS,
    "hca-missing": ("test_kernel_modules",),
    "port-down": ("test_link_mode",),
}
"""By hardware cause: the checks of the settings that would look just like it."""

_UNSEEN = {
    "hca": ["the switch port's own settings, such as its speed, FEC, buffers, PFC and ECN"],
    "cable": ["the switch port's own settings, such as its speed and FEC, and whether it is enabled"],
    "switch": [
        "the switch's own settings, such as its routing, buffers, PFC and ECN",
        "traffic of other users",
    ],
    "gpu": ["settings of the BIOS and the BMC, such as power caps and fan curves"],
    "node": ["settings of the BIOS and the BMC, such as power caps and fan curves"],
}


def confirm_last(lead: Lead, fleet: Fleet) -> None:
    """Leave a confirmed hardware lead so, or make it a suspicion that says what to read or mend first."""
    if lead.cause.kind != "hardware" or not lead.confirmed:
        return
    doubts: defaultdict[str, set[str]] = defaultdict(set)
    sound: dict[str, None] = {}
    undeclared: dict[str, str] = {}
    for answer in _answers(lead, fleet):
        setting = SETTINGS[answer.check]
        if answer.error is None:
            sound[setting] = None
        elif isinstance(answer.error, NotApplicable):
            undeclared[setting] = f"{setting} ({answer.error})"
        elif answer.error.cause != lead.cause_id:
            verb = "mend" if isinstance(answer.error, Failure) else "read"
            doubts[f"{verb} {setting} ({answer.check}: {answer.error})"].add(answer.subject.node)
    lead.ruled_out = list(sound)
    lead.not_ruled_out = [
        *_UNSEEN.get(lead.cause.part, ()),
        *(v for k, v in undeclared.items() if k not in sound),
    ]
    if doubts:
        lead.confirmed = False
        steps = [f"on {fold(nodes)}, {doubt}" for doubt, nodes in doubts.items()]
        lead.advice = f"A setting could give the same symptom. First, {'; '.join(steps)}. Then test again."


def _mimics(lead: Lead) -> tuple[str, ...]:
    """Of a site's own cause, only those that would keep any GPU from working are known."""
    is_sites_gpu = lead.cause_id in SITE_CAUSES and lead.cause.part == "gpu"
    return _STOP_THE_GPUS if is_sites_gpu else MIMICS.get(lead.cause_id, ())


def _answers(lead: Lead, fleet: Fleet) -> list[Answer]:
    checks, subjects = _mimics(lead), lead.subjects | lead.also_read
    answers = [
        answer
        for name in dict.fromkeys(subject.node for subject in subjects if checks)
        for answer in static_answers(fleet, name)
        if answer.check in checks and (answer.subject.hca is None or answer.subject in subjects)
    ]
    if _PARTITION in checks:
        answers += _partitions([fleet.node(each.node).port(each.hca) for each in subjects if each.hca])
    return answers


def _partitions(ports: list[Port]) -> Iterator[Answer]:
    """Each port must be able to talk to the first of them on its rail."""
    firsts: dict[int | None, tuple[Port, str]] = {}
    for port in ports:
        try:
            key = port.pkey_in_use
        except NotChecked as unread:
            yield Answer(_PARTITION, port.subject, unread)
            continue
        if key is None:
            continue
        first, its_key = firsts.setdefault(port.spec.rail, (port, key))
        error = None
        if port is not first and not _can_talk(key, its_key):
            message = f"{first.label} uses the key {its_key}, and its partners {key}"
            error = Failure(message, cause="pkey-index-wrong")
        yield Answer(_PARTITION, first.subject, error)


def _can_talk(key: str, other: str) -> bool:
    """They are in one partition, and not both as limited members."""
    try:
        one, two = int(key, 16), int(other, 16)
    except ValueError:
        return False
    return one | FULL_MEMBER == two | FULL_MEMBER and bool((one | two) & FULL_MEMBER)
