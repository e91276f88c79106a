"""What retests, diagnosis and bundles add to the controller's time."""

from tempfile import TemporaryDirectory

from support.rehearsal import node_name

from benchmarks.timing import simulated_run

ON_PORTS = (
    "hca-slow pcie-downtrain port-down dirty-optics link-flap link-errors gpudirect-slow "
    "mtu-mismatch-hosts miscabled-rail acs-enabled"
)
ON_GPUS = "gpu-slow gpu-ecc-errors hbm-slow gpu-xid gpu-corruption"
ON_NODES = "node-unreachable nvlink-slow nccl-node-slow dimm-missing iommu-translating"


def twenty_faults(nodes):
    places = [
        *(f"{cause}@{{}}/mlx5_{at % 8}" for at, cause in enumerate(ON_PORTS.split())),
        *(f"{cause}@{{}}/gpu{at}" for at, cause in enumerate(ON_GPUS.split())),
        *(f"{cause}@{{}}" for cause in ON_NODES.split()),
    ]
    return [
        f"--fault={each.format(node_name(1 + at * nodes // 20, nodes))}" for at, each in enumerate(places)
    ]


def measure(nodes=256):
    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        healthy, _ = simulated_run(one, nodes)
        faulty, results = simulated_run(other, nodes, *twenty_faults(nodes))
    assert (healthy.exit_code, faulty.exit_code) == (0, 1)
    result = f"{faulty}, against {healthy}: {faulty.seconds / healthy.seconds:.2f} times as long"
    yield (
        f"{nodes} simulated nodes with 20 faults, against healthy",
        f"{result}; {len(results['findings'])} findings",
    )
