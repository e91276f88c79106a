"""Messages about ports, verbs calls and work completions, which perftest, NCCL and UCX share."""

from railcheck.tools.signatures.signature import Role, fault, setup

_NO_REPLY = "gid-index-wrong mtu-path-too-small link-flap roce-traffic-class-wrong roce-flow-control-off"
_NO_PATH = "gid-index-wrong cross-rail-unreachable miscabled-rail link-layer-mixed"
_REGISTRATION = r"(?:ibv_reg_(?:dmabuf_)?mr|Unable to register memory)"


def _status(numbers: str) -> str:
    """A work completion's status, as the versions of perftest and NCCL print it."""
    return (
        rf"Failed status(?: |-[\w ]{{1,60}}\()(?:{numbers})\b"
        rf"|Got (?:completion|CQE) .{{0,160}}?(?:error |status=(?:\w{{1,40}}\()?)(?:{numbers})\b"
    )


_DEVICES = (
    fault(
        r"async (?:event|error event).{0,60}?port error|IB Async event.{0,60}?port error",
        "link-flap",
        "A port went down during the run.",
    ),
    fault(r"Port number \d{1,3} state is Init", "no-subnet-manager", "The link is up but not configured."),
    fault(r"Port number \d{1,3} state is (?:Down|Armed)", "port-down", "The port is not active."),
    fault(r"IB device \S{1,64} not found", "hca-missing hca-names-differ", "No HCA has that name."),
    fault(
        r"Did not detect devices|No IB devices found|Failed to get IB devices list",
        "hca-missing",
        "No RDMA device is visible: the driver or provider is missing, or a container hides it.",
    ),
    setup(
        r"fi_getinfo\(\) (?:call )?failed|No eligible providers were found"
        r"|Couldn't find any optimal provider",
        "hca-missing rdma-devices-hidden",
        "libfabric found no device, as in a container without /dev/infiniband.",
    ),
    setup(
        r"ibv_open_device.{0,60}? failed|NET/IB : Unable to open device|Couldn't open IB device",
        "rdma-devices-hidden",
        "An HCA is listed, but the process may not open it.",
    ),
    fault(r"non-Rdma Device", "rdma-device-plugin-race", "The device plugin started before the driver."),
)

_RESOURCES = (
    fault(
        rf"{_REGISTRATION}.{{0,160}}?Cannot allocate memory|Couldn't allocate MR with error=12\b"
        r"|ibv_create_(?:cq|qp|srq).{0,160}?Cannot allocate memory|[Pp]lease set max locked memory"
        r"|memlock limits are set too low",
        "memlock-limit",
        "The process may not lock enough memory.",
    ),
    setup(
        r"RLIMIT_MEMLOCK is \d",
        "memlock-limit",
        "The limit on locked memory is too low for RDMA.",
        Role.DEGRADED,
    ),
    fault(
        rf"{_REGISTRATION}.{{0,160}}?(?:Bad address|Invalid argument|not supported)"
        r"|failed to register address \S{1,20} \(cuda",
        "peermem-missing",
        "Memory could not be registered with the HCA. For GPU memory, "
        "the GPUDirect path is missing or broken.",
    ),
    fault(
        rf"Couldn't allocate MR|{_REGISTRATION}.{{0,160}}? (?:failed|RC:)",
        "peermem-missing memlock-limit",
        "Memory could not be registered: for a GPU buffer there is no GPUDirect, else the lock limit is low.",
    ),
    setup(
        r"ibv_create_cq.{0,40}? failed|Couldn't create (?:a receiver )?CQ",
        "memlock-limit",
        "A completion queue could not be created, usually for lack of locked memory.",
    ),
    setup(
        r"Unable to create QP|[Ff]ailed to create (?:\w{2} )?QP|ibv_create_qp.{0,40}? failed"
        r"|Couldn't create rdma \w{3} QP",
        "rdma-option-refused memlock-limit",
        "A queue pair could not be created: the device refuses an option, or locked memory is short.",
    ),
)

_PATHS = (
    setup(
        r"failed in ncclIbRoceGetVersionNum",
        "gid-empty-in-container",
        "NCCL read an empty GID slot, as a pod has. Set NCCL_IB_GID_INDEX, or use a newer NCCL.",
    ),
    fault(
        r"ibv_modify_qp failed with (?:error |19 |61 )No (?:such device|data available)",
        "gid-index-differs gid-empty-in-container",
        "The GID index does not exist on this node.",
    ),
    fault(
        r"ibv_modify_qp failed with (?:error |22 )Invalid argument",
        "link-layer-mixed gid-index-wrong",
        "The two ports cannot be connected, as when their link layers or kinds of GID differ.",
    ),
    fault(
        r"Attempted to (?:connect|merge) incompatible devices|device is incompatible with the local",
        "link-layer-mixed",
        "One port is InfiniBand and the other Ethernet.",
    ),
    fault(
        r"ibv_modify_qp.{0,40}?(?:Connection timed out|\b110\b)",
        "gid-index-wrong miscabled-rail cross-rail-unreachable",
        "The peer's RDMA address did not answer.",
    ),
    fault(
        r"ibv_modify_qp failed|ibv_create_ah\(.{0,300}? failed|Failed to create AH",
        _NO_PATH,
        "No RDMA path to the peer could be set up.",
    ),
    fault(
        r"Failed to modify QP.{0,20}? to RTR",
        f"{_NO_PATH} gid-empty-in-container",
        "No RDMA path to the peer could be set up.",
    ),
    setup(
        r"Failed to modify QP to INIT|no valid pkey to use|unable to find specified pkey",
        "pkey-index-wrong rdma-option-refused",
        "The port lacks the partition key, or refuses the queue pair's settings.",
    ),
    fault(
        r"Invalid gid\[\d{1,4}\] on |failed to find a gid which",
        "gid-index-wrong gid-empty-in-container",
        "The GID that UCX chose is empty. Check the port's address and UCX_IB_GID_INDEX.",
    ),
    fault(
        r"Found Incompatibility issue with GID types",
        "gid-index-wrong",
        "Only one end's GID is an IPv4 address. The other port may have no address.",
    ),
    fault(
        r"times ADDR_ERROR|Unexpected CM event|RDMA_CM_EVENT_(?:ADDR_ERROR|ROUTE_ERROR|UNREACHABLE|REJECTED)"
        r"|rdma_(?:bind_addr|resolve_addr|resolve_route) failed",
        "gid-index-wrong cross-rail-unreachable",
        "rdma_cm could not resolve the peer's address, or was refused.",
    ),
)

_COMPLETIONS = (
    fault(
        r"local access violation work queue error|IBV_WC_LOC_LEN_ERR",
        "mtu-mismatch-hosts acs-enabled",
        "A packet was larger than its receiver allows, or the HCA could not reach its buffer.",
    ),
    fault(
        _status("4") + r"|vendor[ _]err[ =]81\b|Local protection (?:error )?on ",
        "acs-enabled iommu-translating peermem-missing",
        "The HCA could not reach the buffer (status 4, local protection error).",
    ),
    fault(
        r"TRANSPORT_RETRY_EXC_ERR",
        "roce-traffic-class-wrong roce-flow-control-off",
        "Packets went unanswered until the retries ran out.",
    ),
    fault(
        r"Transport retry count exceeded on \S{1,64}/IB",
        "link-flap link-errors",
        "Packets went unanswered until the retries ran out. The peer may also have died.",
    ),
    fault(
        r"Transport retry count exceeded",
        "roce-flow-control-off roce-traffic-class-wrong",
        "Packets went unanswered until the retries ran out.",
    ),
    fault(
        _status("12") + r"|vendor[ _]err[ =]129\b|RETRY EXCEEDED ERROR",
        f"{_NO_REPLY} rail-ip-order-mismatch",
        "The peer never answered (status 12). The fault can be at either end or between them.",
    ),
    fault(
        r"Failed status(?: |-[\w ]{1,60}\()(?:9|10|11)\b",
        "benchmark-failed perftest-version-mismatch",
        "The peer refused a request: the ends' options differ, or its memory could not be reached.",
    ),
    fault(
        _status("9|10|11"),
        "benchmark-failed acs-enabled iommu-translating mtu-mismatch-hosts",
        "The peer refused a request, or its HCA could not reach the buffer. Read the peer's log too.",
    ),
    fault(_status("13"), "benchmark-failed", "The receiver had no buffer posted (status 13)."),
    fault(
        r"async fatal event",
        "benchmark-failed mtu-mismatch-hosts",
        "The HCA reported a fatal event on a connection.",
        Role.UNLISTED,
    ),
    fault(
        r"vendor[ _]err|Got CQE with error|Failed status",
        "benchmark-failed rail-ip-order-mismatch",
        "A work request failed. Status 5 only follows an earlier error, perhaps on the peer.",
        Role.UNLISTED,
    ),
    setup(
        r"Got (?:non-fatal )?async (?:error )?event",
        "link-flap",
        "The HCA reported an event during the run.",
        Role.WARNING,
    ),
)

SIGNATURES = (*_DEVICES, *_RESOURCES, *_PATHS, *_COMPLETIONS)
