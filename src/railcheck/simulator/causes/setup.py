"""Faults that keep a test from running properly, and changes between two runs."""

from collections.abc import Callable

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.commands import nccl_tests, perftest, registry

_PACKAGES = {"perftest": perftest.TOOLS, "nccl-tests": nccl_tests.TOOLS}


def _set(setting: str, value: bool) -> Callable[[Fault], None]:
    return lambda fault: setattr(fault.node, setting, value)


def _unreachable(fault: Fault) -> None:
    fault.node.exchanges_left = fault.whole("after", 0, 0, 10**6)


def _rebooted(fault: Fault) -> None:
    fault.node.boots += 1
    shift = fault.model.now - 600 - fault.node.booted
    # What the kernel said while it started, it says again.
    fault.node.kernel_log += [
        (time + shift, line) for time, line in fault.node.kernel_log if 0 <= time - fault.node.booted < 60
    ]
    fault.node.booted += shift


def _part_replaced(fault: Fault) -> None:
    part = fault.gpu if fault.names_gpu else fault.port.hca.card
    part.identity += " replaced"


def _tool_missing(fault: Fault) -> None:
    programs = {*registry.EVERYWHERE, *registry.ON_COMPUTE_NODES, *nccl_tests.TOOLS, "osu_bw", "libnccl"}
    tool = fault.choice("tool", *_PACKAGES, *sorted(programs))
    in_image = fault.choice("in", "host", "image") == "image"
    (fault.node.missing_in_image if in_image else fault.node.missing_tools).update(
        _PACKAGES.get(tool, (tool,))
    )


def _rank_lost(fault: Fault) -> None:
    fault.node.rank_dies.append(fault.node.gpus.index(fault.gpu))


def _virtual(fault: Fault) -> None:
    fault.node.virtual = True
    fault.node.starts_on_first_cpus = fault.choice("placement", "near", "first") == "first"


def _gpu_busy(fault: Fault) -> None:
    fault.gpu.processes[48213] = "python3"


def _slurm_allocated(fault: Fault) -> None:
    fault.node.slurm_jobs[4711] = "alice"


def _amd_gpus(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    node = fault.node
    node.has_amd_gpus = True
    node.modules = {name for name in node.modules if not name.startswith("nvidia")} | {"amdgpu"}
    node.missing_tools |= {"nvidia-smi", "dcgmi", "nv-fabricmanager"}
    node.tree.unplug([device for device in node.tree.devices if device.kind == "nvswitch"])


def _job_lands(fault: Fault) -> None:
    fault.model.refusals.add("salloc")
    fault.node.job_lands_at = fault.model.now + fault.number("after_s", 120, 0, 10**6)


CAUSES = {
    "slurm-job-lands": Cause(
        "node", "salloc is refused, and a job takes the node later", _job_lands, ("after_s",)
    ),
    "gpu-unsupported": Cause("node", "Its GPUs are AMD's", _amd_gpus),
    "node-unreachable": Cause(
        "node", "Dead from the start, or `after` so many exchanges", _unreachable, ("after",)
    ),
    "node-rebooted": Cause("node", "Booted ten minutes ago, with another boot id", _rebooted),
    "part-replaced": Cause("port or gpu", "Another serial number", _part_replaced),
    "sudo-missing": Cause("node", "`sudo` asks for a password", _set("has_sudo", False)),
    "tool-missing": Cause(
        "node",
        "Lacks `perftest`, or the `tool` given: a program, `nccl-tests` or `libnccl`. Also `in=image`",
        _tool_missing,
        ("tool", "in"),
    ),
    "perftest-no-cuda": Cause("node", "perftest was built without CUDA", _set("perftest_has_cuda", False)),
    "gpu-busy": Cause("gpu", "Somebody else's process uses the GPU", _gpu_busy),
    "slurm-allocated": Cause("node", "Slurm has given it to somebody else's job", _slurm_allocated),
    "socket-fallback-no-devices": Cause(
        "node", "NCCL finds no HCA, and uses TCP", _set("nccl_sees_hcas", False)
    ),
    "nccl-tests-without-mpi": Cause("node", "Each process runs alone", _set("nccl_tests_have_mpi", False)),
    "nccl-wrong-values": Cause("node", "Collectives give wrong results", _set("corrupts_values", True)),
    "launcher-ssh": Cause("node", "No SSH between this node and the others", _set("peer_ssh_works", False)),
    "mpi-not-open-mpi": Cause("node", "Its `mpirun` is MPICH's", _set("has_mpich", True)),
    "mpi-cannot-connect": Cause(
        "node", "A firewall drops MPI's connections on the management interface", _set("accepts_tcp", False)
    ),
    "rank-lost": Cause("gpu", "Under `direct`, its rank is killed", _rank_lost),
    "container-image-missing": Cause(
        "node", "The image is not there until it is pulled", _set("has_image", False)
    ),
    "container-denied": Cause("node", "Only root may start containers", _set("denies_containers", True)),
    "gpus-held-by-pod": Cause(
        "node", "Under Kubernetes, another pod has claimed its GPUs", _set("gpus_held", True)
    ),
    "slurm-epilog": Cause(
        "node",
        "Healthy: after each job, Slurm's epilog kills the user's processes",
        _set("epilog_kills", True),
    ),
    "vm-hides-pcie-state": Cause(
        "node",
        "A virtual machine: no link state or NUMA nodes. `placement=first` keeps processes on CPU 0",
        _virtual,
        ("placement",),
    ),
}
