"""Fills in what the inventory leaves to its profile, and records where each limit came from."""

from collections.abc import Mapping
from typing import TypeVar

from railcheck.inventory.profiles import PROFILES, SourcedLimit
from railcheck.inventory.schema import Document, Expect, Limits, Section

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


def overlay(base: S, given: S) -> S:
    """`base`, with the keys that were written out in `given`."""
    return base.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})


def with_profile(document: Document) -> Document:
    if document.profile is None:
        return document
    profile = PROFILES[document.profile]
    fabric, limits = document.fabric, document.limits
    if "pcie" not in fabric.model_fields_set:
        fabric = fabric.model_copy(update={"pcie": profile.pcie})
    expect = overlay(profile.expect, document.expect)
    busbw = _profile_busbw(document.profile, expect)
    if busbw and "nccl_node_busbw" not in limits.model_fields_set:
        limits = limits.model_copy(update={"nccl_node_busbw": busbw.value})
    return document.model_copy(update={"expect": expect, "fabric": fabric, "limits": limits})


def with_launcher(document: Document) -> Document:
    """Hosts that keep their tools in an image have no MPI, unless the inventory says where nccl-tests is."""
    nccl = document.nccl
    if "launcher" in nccl.model_fields_set or not (
        document.node_pods or (document.container and not nccl.bin_dir)
    ):
        return document
    return document.model_copy(update={"nccl": nccl.model_copy(update={"launcher": "direct"})})


def limit_sources(document: Document, given_on_line: Mapping[str, int]) -> dict[str, str]:
    sources = dict(_DEFAULT_SOURCES)
    if document.profile and (busbw := _profile_busbw(document.profile, document.expect)):
        sources["nccl_node_busbw"] = f"profile {document.profile}: {busbw.source}"
    return sources | {key: f"inventory, line {line}" for key, line in given_on_line.items()}


def default_limits(document: Document) -> Limits:
    """Those that would hold if the inventory gave none."""
    busbw = _profile_busbw(document.profile, document.expect) if document.profile else None
    return Limits(nccl_node_busbw=busbw.value if busbw else None)


def _profile_busbw(profile: str, expect: Expect) -> SourcedLimit | None:
    return PROFILES[profile].node_busbw_for(expect)
