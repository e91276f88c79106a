"""Fills in what the inventory leaves to its profile, and records where each limit came from."""

from collections.abc import Mapping
from typing import TypeVar

from railcheck.inventory.profiles import PROFILES, SourcedLimit
from railcheck.inventory.schema import Document, Expect, Limits, NodeEntry, Section

S = TypeVar("S", bound=Section)

_OURS = "default: railcheck's own provisional choice"
_DEFAULT_SOURCES = {
    "rdma_line_rate_pct": "default: Azure, Oracle and NVIDIA use 90% to 96% of line rate",
    "rdma_write_latency_us": "default: Oracle's oci-hpc health check",
    "leaf_load_pct": _OURS,
    "incast_pct": _OURS,
    "nccl_fabric_pct": "default: derived; a healthy DGX A100 reaches 96%",
    "nccl_fabric_busbw": "default: none, so nccl_fabric_pct applies",
    "nccl_alltoall_pct": _OURS,
    "mpi_line_rate_pct": _OURS,
    "effective_ber": "default: Oracle's oci-dr-hpc link check",
    "symbol_ber": _OURS,
    "raw_ber": "default: Oracle's oci-dr-hpc link check",
    "optics_spread_db": "default: NVIDIA's Cable Validation Tool",
    "pcie_correctable_errors": _OURS,
    "retransmissions": _OURS,
    "gpu_host_copy_pct": _OURS,
    "gpu_hbm_pct": _OURS,
    "gpu_bf16_pct": _OURS,
    "gpu_soak_pct": _OURS,
    "gpu_corrected_ecc": _OURS,
    "gpu_corrected_ecc_total": _OURS,
    "gpu_idle_temperature_c": _OURS,
    "gpu_load_temperature_c": _OURS,
    "clock_offset_ms": _OURS,
    "evidence_age_days": _OURS,
    "fleet_tolerance_pct": "default: derived by railcheck",
    "baseline_tolerance_pct": "default: derived by railcheck",
}


_OF_THE_PLATFORM = {
    "expect": (
        *("gpus", "gpu_model", "vbios", "power_limit_w", "gpu_hca_distance"),
        *("nvswitch", "fabric_manager", "nvlinks", "nvlink_gbs", "nvlink_domain_nodes"),
    ),
    "limits": ("nccl_node_busbw", "nccl_domain_busbw"),
    "fabric": ("pcie", "gpu_pcie"),
}
"""What the cluster says under these keys does not hold for a node with another profile."""


def overlay(base: S, given: Section | None) -> S:
    """`base`, with the keys that were written out in `given`."""
    return base.model_copy(
        update={key: getattr(given, key) for key in given.model_fields_set} if given else {}
    )


def as_written_for(entry: NodeEntry, written: Document) -> Document:
    """The document as it would be if all nodes were like the entry's."""
    profile = entry.profile or _profile_for(entry, written)
    sections = {}
    for name, keys in _OF_THE_PLATFORM.items():
        shared = getattr(written, name)
        if profile != written.profile:
            shared = shared.model_construct(
                **{k: getattr(shared, k) for k in shared.model_fields_set - {*keys}}
            )
        sections[name] = overlay(shared, getattr(entry, name))
    return written.model_copy(update={"profile": profile, **sections})


def _profile_for(entry: NodeEntry, written: Document) -> str | None:
    """The cluster's, unless the entry names the GPU of another."""
    model = entry.expect.gpu_model if entry.expect else None
    if not written.profile or PROFILES[written.profile].fits(model):
        return written.profile
    fitting = (name for name, each in PROFILES.items() if each.expect.gpu_model and each.fits(model))
    return next(fitting, written.profile)


def with_profile(document: Document) -> Document:
    if document.profile is None:
        return document
    profile = PROFILES[document.profile]
    expect = overlay(profile.expect, document.expect)
    modules = tuple(dict.fromkeys((*profile.expect.modules, *expect.modules)))
    expect = expect if modules == expect.modules else expect.model_copy(update={"modules": modules})
    links = {"pcie": profile.pcie, "gpu_pcie": profile.gpu_pcie}
    figures = {key: limit.value for key, limit in profile.limits_for(expect).items()}
    fabric, limits = _filled(document.fabric, links), _filled(document.limits, figures)
    return document.model_copy(update={"expect": expect, "fabric": fabric, "limits": limits})


def _filled(section: S, defaults: Mapping[str, object]) -> S:
    return section.model_copy(update={k: v for k, v in defaults.items() if k not in section.model_fields_set})


def with_launcher(document: Document) -> Document:
    """Hosts that keep their tools in an image have no MPI, unless the inventory says where nccl-tests is."""
    nccl = document.nccl
    if "launcher" in nccl.model_fields_set or not (
        document.node_pods or (document.container and not nccl.bin_dir)
    ):
        return document
    return document.model_copy(update={"nccl": nccl.model_copy(update={"launcher": "direct"})})


def limit_sources(document: Document, given_on_line: Mapping[str, int]) -> dict[str, str]:
    of_profile = _profile_limits(document.profile, document.expect)
    sources = {key: f"profile {document.profile}: {limit.source}" for key, limit in of_profile.items()}
    return (
        _DEFAULT_SOURCES | sources | {key: f"inventory, line {line}" for key, line in given_on_line.items()}
    )


def default_limits(profile: str | None, expect: Expect) -> Limits:
    """Those that would hold if the inventory gave none."""
    return Limits.model_validate(
        {key: limit.value for key, limit in _profile_limits(profile, expect).items()}
    )


def _profile_limits(profile: str | None, expect: Expect) -> dict[str, SourcedLimit]:
    return PROFILES[profile].limits_for(expect) if profile else {}
