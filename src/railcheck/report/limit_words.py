"""The limits of a run, as the signed page lists them."""

from collections import defaultdict
from collections.abc import Collection

from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.report.results import LimitUsed

_PORT_RATE, _HEALTHY = "% of the port's rate", "% of a healthy GPU's"
_RINGS = ("all_reduce", "all_gather", "reduce_scatter", "site_all_reduce")

# The name, the unit, and the benchmarks that it bears on. One that names none always applies.
_WORDS: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "rdma_line_rate_pct": ("Least RDMA bandwidth", _PORT_RATE, ("write", "read", "gpudirect", "other_hcas")),
    "rdma_write_latency_us": ("Most RDMA write latency", "us", ("latency",)),
    "leaf_load_pct": ("Least load that a leaf carries", "% of its design", ("leaf_load",)),
    "incast_pct": ("Least sum of many senders to one", _PORT_RATE, ("incast",)),
    "nccl_node_busbw": ("Least all_reduce within a node", "GB/s", ("all_reduce",)),
    "nccl_domain_busbw": ("Least all_reduce within an NVLink domain", "GB/s", ("domain_all_reduce",)),
    "nccl_fabric_pct": ("Least ring between nodes", "% of the rails' sum", _RINGS),
    "nccl_fabric_busbw": ("Least ring between nodes, as a figure", "GB/s", _RINGS),
    "nccl_alltoall_pct": ("Least alltoall", "% of what the rails can exchange", ("alltoall",)),
    "mpi_line_rate_pct": ("Least MPI bandwidth", _PORT_RATE, ("mpi_host", "mpi_gpu")),
    "effective_ber": ("Most bit errors after correction", "per bit", ()),
    "symbol_ber": ("Most bit errors that applications see", "per bit", ()),
    "raw_ber": ("Most bit errors before correction", "per bit", ()),
    "optics_spread_db": ("Most difference in light between lanes", "dB", ()),
    "pcie_correctable_errors": ("Most corrected PCIe errors", "per counter", ()),
    "retransmissions": ("Most packets sent again in the run", "per port and counter", ()),
    "gpu_host_copy_pct": ("Least copy rate between host and GPU", _HEALTHY, ("host_to_gpu", "gpu_to_host")),
    "gpu_hbm_pct": ("Least HBM bandwidth", _HEALTHY, ("hbm",)),
    "gpu_bf16_pct": ("Least BF16 rate", _HEALTHY, ("gpu_burn",)),
    "gpu_soak_pct": ("Least BF16 rate in the soak", "% of its first interval", ("gpu_soak",)),
    "gpu_corrected_ecc": ("Most corrected ECC errors in one load", "per GPU", ()),
    "gpu_corrected_ecc_total": ("Most corrected ECC errors under this driver", "per GPU", ()),
    "gpu_idle_temperature_c": ("Hottest idle GPU", "°C", ()),
    "gpu_load_temperature_c": ("Hottest GPU under load", "°C", ()),
    "clock_offset_ms": ("Most clock offset", "ms", ()),
    "evidence_age_days": ("Oldest evidence that is carried over", "days", ()),
    "fleet_tolerance_pct": ("Most shortfall against the fleet", "%", ()),
    "baseline_tolerance_pct": ("Most shortfall against a baseline", "%", ()),
}


def limits_used(inventory: Inventory, ran: Collection[str]) -> list[LimitUsed]:
    nodes: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for platform, names in inventory.platforms.items():
        values = platform.limits.model_dump()
        for key, source in platform.limit_sources.items():
            nodes[key, _shown(values[key]), source] += names
    used = []
    for (key, value, source), names in nodes.items():
        title, unit, benchmarks = _WORDS[key]
        some = fold(names) if len(names) < len(inventory.nodes) else None
        applied = not benchmarks or any(each in ran for each in benchmarks)
        used.append(
            LimitUsed(
                key=key, value=value, source=source, nodes=some, title=title, unit=unit, applied=applied
            )
        )
    return sorted(used, key=lambda limit: list(_WORDS).index(limit.key))


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each)}" for key, each in value.items())
    return "off" if value is None else f"{value:g}"
