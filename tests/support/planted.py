"""The simulator's faults, with the truth about each: what is broken, and whether a node shows it at rest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    text: str
    """The cause, and after a colon its keys."""
    on: str
    """`port`, `gpu`, `node` or `leaf`."""
    broken: str | None = None
    """The part that a vendor would take back: `hca`, `cable`, `gpu`, `node` or `switch`."""
    traceless: bool = False
    """Only load shows it, so it cannot be known to have come or gone."""
    is_fault: bool = True
    """False for what only keeps a test from running, or need not fail one."""

    @property
    def cause(self):
        return self.text.partition(":")[0]


def _kinds(texts, *arguments, **keys):
    return [Kind(text, *arguments, **keys) for text in texts.split()]


SLOW_PARTS = [
    *_kinds("hca-slow hca-slow:factor=0.75 hca-slow:direction=send", "port", "hca", traceless=True),
    *_kinds("hca-slow:direction=receive hca-latency:factor=0.2", "port", "hca", traceless=True),
    *_kinds("gpudirect-slow gpudirect-slow:direction=receive", "port", "hca", traceless=True),
    *_kinds("benchmark-hangs pcie-errors:kind=under-load", "port", "hca", traceless=True),
    *_kinds("link-flap link-flap:factor=1", "port", "cable", traceless=True),
    *_kinds("gpu-xid:when=load gpu-thermal-throttle dcgm-failed", "gpu", "gpu", traceless=True),
    *_kinds("gpu-slow gpu-corruption hbm-slow hbm-errors host-copy-slow", "gpu", "gpu", traceless=True),
    *_kinds("nvlink-slow nccl-wrong-values", "node", "node", traceless=True),
]
ONLY_IN_JOBS = [
    *_kinds("nccl-node-slow nccl-node-slow:factor=0.3 socket-fallback-no-devices", "node", traceless=True),
    *_kinds("nccl-tests-without-mpi mpi-slow", "node", traceless=True),
    *_kinds("nccl-hca-staged", "port", traceless=True),
]
BROKEN_PARTS = [
    *_kinds("pcie-downtrain pcie-downtrain:width=8 pcie-errors hca-missing", "port", "hca"),
    *_kinds("port-down link-rate-below-design dirty-optics link-errors transceiver-fault", "port", "cable"),
    *_kinds("gpu-pcie-downtrain gpu-missing gpu-ecc-errors hbm-row-remap:state=failed", "gpu", "gpu"),
    *_kinds("gpu-xid gpu-off-bus nvlink-down gpu-model-wrong", "gpu", "gpu"),
    *_kinds("dimm-missing memory-errors:hours_ago=0.1", "node", "node"),
]
SETTINGS = [
    *_kinds("acs-enabled roce-flow-control-off roce-traffic-class-wrong mtu-mismatch-hosts", "port"),
    *_kinds("mtu-path-too-small gid-index-wrong ip-address-wrong duplicate-ip miscabled-rail", "port"),
    *_kinds("link-mode-wrong interface-down lldp-no-neighbour gpu-nic-affinity-wrong", "port"),
    *_kinds("no-subnet-manager pkey-index-wrong version-mismatch:of=firmware", "port"),
    *_kinds("iommu-translating peermem-missing memlock-limit module-missing driver-not-loaded", "node"),
    *_kinds("fabric-manager-not-running version-mismatch:of=driver version-mismatch:of=nccl", "node"),
    *_kinds("mig-enabled compute-mode gpu-power-capped", "gpu"),
]
HINDRANCES = [
    *_kinds("node-unreachable", "node"),
    *_kinds("sudo-missing tool-missing tool-missing:tool=nccl-tests", "node", is_fault=False),
    *_kinds("gpu-busy", "gpu", is_fault=False),
]
LEAVES = [
    *_kinds("leaf-slow leaf-uplink-slow:factor=0.2", "leaf", "switch", traceless=True),
    *_kinds("congestion:ratio=4", "leaf", traceless=True, is_fault=False),
]
_RACK_WIDE = (
    "iommu-translating acs-enabled peermem-missing roce-flow-control-off mtu-path-too-small "
    "pcie-downtrain link-rate-below-design gpudirect-slow"
)
RACK_WIDE = [kind for kind in (*SLOW_PARTS, *BROKEN_PARTS, *SETTINGS) if kind.text in _RACK_WIDE.split()]


@dataclass(frozen=True)
class Planted:
    kind: Kind
    node: str
    """Of a leaf: any node on it."""
    number: int
    """Of the rail or the GPU."""

    @property
    def hca(self):
        return f"mlx5_{self.number}" if self.kind.on in ("port", "leaf") else None

    @property
    def part(self):
        return f"gpu{self.number}" if self.kind.on == "gpu" else self.hca

    def __str__(self):
        cause, _, keys = self.kind.text.partition(":")
        return f"{cause}@{self.node}" + (f"/{self.part}" if self.part else "") + (f":{keys}" if keys else "")
