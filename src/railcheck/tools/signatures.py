"""Known error messages of the benchmarks, launchers and drivers, and what each points at.

One message can have several causes. They are listed most likely first, and only a probe of the node decides.
"""

import re
from dataclasses import dataclass

_LONGEST_QUOTE = 300


@dataclass(frozen=True, slots=True)
class Signature:
    pattern: re.Pattern[str]
    causes: tuple[str, ...]
    meaning: str
    setup: bool
    """The test could not run properly. Otherwise the message points at the fabric or the hardware."""


@dataclass(frozen=True, slots=True)
class Match:
    signature: Signature
    line: str


def match(text: str) -> list[Match]:
    """Each signature's first line, most specific first. A line is explained only once."""
    matches: dict[int, Match] = {}
    for signature in SIGNATURES:
        if found := signature.pattern.search(text):
            start = text.rfind("\n", 0, found.start()) + 1
            quoted_from = max(start, found.start() - _LONGEST_QUOTE // 2)
            line = text[quoted_from : quoted_from + _LONGEST_QUOTE].partition("\n")[0]
            matches.setdefault(start, Match(signature, line.strip()))
    return list(matches.values())


def _fault(pattern: str, causes: str, meaning: str) -> Signature:
    return Signature(re.compile(pattern), tuple(causes.split()), meaning, setup=False)


def _setup(pattern: str, causes: str, meaning: str) -> Signature:
    return Signature(re.compile(pattern), tuple(causes.split()), meaning, setup=True)


_NO_REPLY = "gid-index-wrong mtu-path-too-small link-flap roce-traffic-class-wrong roce-flow-control-off"
_NO_PATH = "gid-index-wrong cross-rail-unreachable miscabled-rail link-layer-mixed"
_BLOCKED_DMA = "acs-enabled iommu-translating peermem-missing"


def _status(numbers: str) -> str:
    """A work completion's status, as the versions of perftest and NCCL print it."""
    return (
        rf"Failed status(?: |-[\w ]{{1,60}}\()(?:{numbers})\b"
        rf"|Got (?:completion|CQE) .{{0,160}}?(?:error |status=(?:\w{{1,40}}\()?)(?:{numbers})\b"
    )


# Every gap in a pattern is bounded, so that matching stays linear in the text.
# Trailers, which follow the real error, and harmless warnings have no entry.
_HARDWARE = (
    _fault(
        r"UEFI0031|PCIe downtrain|available PCIe bandwidth, limited by",
        "pcie-downtrain",
        "A PCIe link trained below its width or speed.",
    ),
    _fault(r"fallen off the bus|Xid(?: \(.{1,30}?\))?:? 79\b", "gpu-off-bus", "A GPU left the PCIe bus."),
    _fault(r"Xid(?: \(.{1,30}?\))?:? (?:48|63|94)\b", "hbm-row-remap", "A GPU had a memory error."),
    _fault(
        r"P2P is disabled between NVLINK connected GPUs|<inactive>",
        "nvlink-down",
        "An NVLink is down, which is normal only on some PCIe cards.",
    ),
    _fault(
        r"Got async (?:event|error event).{0,60}?port error",
        "link-flap",
        "A port went down during the run.",
    ),
    _fault(r"Port number \d{1,3} state is Init", "no-subnet-manager", "The link is up but not configured."),
    _fault(r"Port number \d{1,3} state is (?:Down|Armed)", "port-down", "The port is not active."),
    _fault(r"IB device \S{1,64} not found", "hca-missing hca-names-differ", "No HCA has that name."),
    _fault(
        r"Did not detect devices|No IB devices found",
        "hca-missing",
        "No RDMA device is visible: the driver or provider is missing, or a container hides it.",
    ),
    _fault(
        r"Invalid number of GPUs|No such device ID|cuDeviceGetByPCIBusId failed",
        "gpu-missing",
        "A GPU that was asked for is not there.",
    ),
)

_DRIVERS = (
    _fault(
        r"Unknown symbol ib_register_peer_memory_client",
        "peermem-ofed-build-mismatch",
        "The peer-memory module was built for another RDMA stack.",
    ),
    _fault(
        r"don't match with driver version",
        "fabric-manager-version-mismatch",
        "Fabric Manager and the GPU driver differ in version.",
    ),
    _fault(
        r"system not yet initialized|cuInit\(0\) returned 802",
        "fabric-manager-not-running nvlink5-ib-modules-missing",
        "CUDA cannot start, because the NVSwitches are not configured.",
    ),
    _fault(
        r"Driver/library version mismatch",
        "driver-library-mismatch",
        "The GPU libraries changed under the loaded kernel module.",
    ),
    _fault(
        r"transport/nvls\.cc.{0,80}?Cuda failure",
        "fabric-manager-restarted-no-reset",
        "NVLink multicast could not be set up.",
    ),
    _fault(r"cuInit\(0\) returned", "gpu-missing driver-library-mismatch", "CUDA could not start."),
    _fault(
        r"DMA-BUF is not supported on this GPU",
        "peermem-missing",
        "This GPU or driver has no DMA-BUF, so GPUDirect needs the peer-memory module.",
    ),
    _fault(
        r"ibv_reg_mr\w{0,10} failed.{0,30}?Cannot allocate memory|Couldn't allocate MR with error=12\b",
        "memlock-limit",
        "The process may not lock enough memory.",
    ),
    _fault(
        r"Couldn't allocate MR",
        "peermem-missing memlock-limit",
        "Memory could not be registered: for a GPU buffer there is no GPUDirect, else the lock limit is low.",
    ),
    _fault(r"non-Rdma Device", "rdma-device-plugin-race", "The device plugin started before the driver."),
    _fault(
        r"Failed to open libibverbs",
        "socket-fallback-no-libibverbs",
        "NCCL could not load the verbs library, so it cannot use RDMA.",
    ),
)

_FABRIC = (
    _fault(
        r"ibv_modify_qp failed with (?:error |19 )No such device",
        "gid-index-differs",
        "The GID index does not exist on this node.",
    ),
    _fault(
        r"ibv_modify_qp failed with (?:error |22 )Invalid argument|Attempted to connect incompatible devices",
        "link-layer-mixed",
        "The two ports cannot be connected, as when one is InfiniBand and the other Ethernet.",
    ),
    _fault(
        r"ibv_modify_qp.{0,40}?(?:Connection timed out|\b110\b)",
        "gid-index-wrong miscabled-rail cross-rail-unreachable",
        "The peer's RDMA address did not answer.",
    ),
    _fault(r"ibv_modify_qp failed", _NO_PATH, "No RDMA path to the peer could be set up."),
    _fault(
        r"Failed to modify QP.{0,20}? to RTR",
        f"{_NO_PATH} gid-empty-in-container",
        "No RDMA path to the peer could be set up.",
    ),
    _fault(
        r"Found Incompatibility issue with GID types",
        "gid-index-wrong",
        "Only one end's GID is an IPv4 address. The other port may have no address.",
    ),
    _fault(
        r"times ADDR_ERROR|Unexpected CM event",
        "gid-index-wrong cross-rail-unreachable",
        "rdma_cm could not resolve the peer's address, or was refused.",
    ),
    _fault(
        r"local access violation work queue error|IBV_WC_LOC_LEN_ERR",
        "mtu-mismatch-hosts",
        "A packet was larger than its receiver allows.",
    ),
    _fault(
        _status("4") + r"|vendor[ _]err[ =]81\b",
        _BLOCKED_DMA,
        "The HCA could not reach the buffer (status 4, local protection error).",
    ),
    _fault(
        r"TRANSPORT_RETRY_EXC_ERR",
        "roce-traffic-class-wrong roce-flow-control-off",
        "Packets went unanswered until the retries ran out.",
    ),
    _fault(
        r"Transport retry count exceeded",
        "roce-flow-control-off roce-traffic-class-wrong",
        "Packets went unanswered until the retries ran out.",
    ),
    _fault(
        _status("12") + r"|vendor[ _]err[ =]129\b",
        f"{_NO_REPLY} rail-ip-order-mismatch",
        "The peer never answered (status 12). The fault can be at either end or between them.",
    ),
    _fault(
        _status("9|10|11"),
        "benchmark-failed perftest-version-mismatch",
        "The peer refused a request: the ends' options differ, or its memory could not be reached.",
    ),
    _fault(_status("13"), "benchmark-failed", "The receiver had no buffer posted (status 13)."),
    _fault(
        r"collective mismatch error",
        "relaxed-ordering-forced nccl-env-differs",
        "Ranks disagree about a message's size.",
    ),
    _fault(
        r"Out of bounds values {0,8}: [1-9]\d{0,19} FAILED",
        "nccl-wrong-values",
        "The collective gave wrong results.",
    ),
    _fault(r"NET/IB ?: No device found", "socket-fallback-no-devices", "NCCL found no usable RDMA port."),
    _fault(
        r"Failed to initialize any NET plugin",
        "socket-fallback-no-devices hca-missing",
        "The network that NCCL was told to use is not available.",
    ),
    _fault(
        r"Using network Socket",
        "socket-fallback socket-fallback-no-devices",
        "NCCL chose TCP, so traffic between nodes does not use RDMA.",
    ),
)

_BENCHMARK_SETUP = (
    _setup(
        r"unrecognized option .--use_cuda|Unsupported memory type",
        "perftest-no-cuda",
        "This perftest was built without CUDA.",
    ),
    _setup(
        r"not compatible with versions older than|Failed to negotiate parameters| mismatch: local=",
        "perftest-version-mismatch",
        "The two ends differ in version or options.",
    ),
    _setup(
        r"Duration mode currently doesn't support|TOS only valid for|Multiple QPs only available"
        r"|Bidirectional is only available|please check that DURATION|Duplicated argument"
        r"|Perftest supports CUDA latency tests with|CUDA DMA-BUF cannot be used without",
        "benchmark-failed",
        "perftest refuses this combination of options.",
    ),
    _setup(
        r"unrecognized option|invalid option",
        "benchmark-failed",
        "This version of the tool lacks an option that it was given.",
    ),
    _setup(
        r"Couldn't listen to port",
        "control-connection-failed",
        "The control port is taken, usually by a leftover server.",
    ),
    _setup(
        r"Couldn't connect to ",
        "control-connection-failed",
        "The TCP control connection failed: the server was not ready, dead or behind a firewall.",
    ),
    _setup(
        r"Error while creating shared memory segment",
        "shm-too-small",
        "NCCL could not create a segment in /dev/shm.",
    ),
    _setup(
        r"Mismatched NCCL version detected|connecting to address with family 0",
        "nccl-version-mismatch",
        "Ranks seem to have loaded different versions of NCCL.",
    ),
    _setup(
        r"is neither AF_INET\(2\) nor AF_INET6\(10\)|no socket interface found",
        "bootstrap-ifname-differs",
        "A node lacks the interface that NCCL starts up over.",
    ),
    _setup(
        r"wrong type \d{1,10} != \d|[Mm]essage truncated",
        "nccl-env-differs",
        "Ranks disagree about the protocol.",
    ),
    _setup(r"Duplicate GPU detected", "launcher-failed", "Two ranks were placed on one GPU."),
)

_LAUNCHERS = (
    _setup(
        r"UCP API version is incompatible",
        "ucx-wrong-library",
        "An older UCX was loaded than the one that this MPI was built for.",
    ),
    _setup(
        r"failed to TCP connect to a peer MPI process|received unexpected process identifier",
        "mpi-picks-docker0",
        "MPI tried an interface that does not lead to its peer.",
    ),
    _setup(
        r"Host key verification failed|Permission denied \(publickey|Could not resolve hostname"
        r"|ssh: connect to host",
        "launcher-ssh",
        "The launcher could not log in to another node.",
    ),
    _setup(
        r"was unable to find the specified executable|application as it could not access"
        r"|execve\(\): .{0,300}?No such file|error while loading shared libraries|: command not found",
        "tool-missing",
        "A program or one of its libraries is missing on a node.",
    ),
    _setup(
        r"unable to reliably start one or more daemons",
        "launcher-ssh launcher-failed",
        "mpirun could not start its daemon on a node: check SSH, PATH and libraries there.",
    ),
    _setup(
        r"has lost communication with a remote daemon",
        "launcher-failed",
        "A node died, or its control connection did.",
    ),
    _setup(
        r"does not know how to route a message",
        "launcher-failed",
        "mpirun's control network does not reach a node.",
    ),
    _setup(r"not enough slots available", "launcher-failed", "mpirun was given fewer slots than ranks."),
    _setup(r"has detected an attempt to run as root", "launcher-failed", "mpirun refuses to run as root."),
    _setup(r"Invalid MPI type", "launcher-failed", "Slurm lacks the MPI plugin that was asked for."),
    _setup(
        r"Unable to allocate resources|Requested node configuration is not available|DUE TO PREEMPTION",
        "scheduler-refused",
        "Slurm did not grant the nodes, or took them back.",
    ),
    _setup(
        r"No route to host",
        "firewall-blocks-bootstrap",
        "A TCP connection between nodes was rejected, as a firewall does.",
    ),
)

# These say that something failed, and little about what.
_VAGUE = (
    _setup(r"No space left on device", "shm-too-small", "A file system is full; for NCCL, /dev/shm."),
    _fault(
        r"async fatal event",
        "benchmark-failed mtu-mismatch-hosts",
        "The HCA reported a fatal event on a connection.",
    ),
    _fault(
        r"vendor[ _]err|Got CQE with error|Failed status",
        "benchmark-failed rail-ip-order-mismatch",
        "A work request failed. Status 5 only follows an earlier error, perhaps on the peer.",
    ),
    _fault(r"Got async event", "link-flap", "The HCA reported an event during the run."),
    _setup(
        r"Couldn't read remote address|Couldn't read reports|Failed to exchange data between",
        "control-connection-failed perftest-version-mismatch",
        "The peer exited or uses other options. Its output has the cause.",
    ),
    _fault(
        r"remote process exited or there was a network error",
        "benchmark-failed",
        "Another rank died, or the network failed. NCCL_DEBUG=WARN shows which.",
    ),
    _setup(
        r"internal error",
        "benchmark-failed bootstrap-ifname-differs",
        "NCCL failed internally, as when a node lacks the interface that it starts up over.",
    ),
    _setup(
        r"unhandled (?:system|cuda) error|invalid usage|Test (?:NCCL|CUDA) failure",
        "benchmark-failed",
        "An NCCL or CUDA call failed. NCCL_DEBUG=WARN shows why.",
    ),
    _fault(r"Test timeout \(", "benchmark-failed", "A collective did not finish in time."),
    _setup(r"exited on signal", "benchmark-failed", "A rank crashed or was killed."),
    _setup(
        r"time limit for job execution has been reached|DUE TO TIME LIMIT",
        "benchmark-failed",
        "The job was stopped at its time limit.",
    ),
    _setup(r"BackoffLimitExceeded", "launcher-failed", "The launcher pod failed every attempt."),
    # Runs that work print the rest too, so they count only when nothing above explains a failure.
    _setup(
        r"Required node not available|queued and waiting for resources",
        "scheduler-refused",
        "The job had to wait for its nodes.",
    ),
    _setup(
        r"No preset parameters were found|error initializing an OpenFabrics device",
        "openmpi-too-old-for-hca",
        "This Open MPI's openib transport does not know the HCA.",
    ),
)

SIGNATURES = (*_HARDWARE, *_DRIVERS, *_FABRIC, *_BENCHMARK_SETUP, *_LAUNCHERS, *_VAGUE)
"""Most specific first."""
