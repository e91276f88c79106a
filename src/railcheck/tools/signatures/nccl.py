"""Messages of NCCL and nccl-tests."""

from railcheck.tools.signatures.signature import Role, fault, setup

_CONNECT = (
    r"(?:socket(?:Start|Poll)Connect|SocketPollConnect|socketConnectCheck|Net : Connect to|Call to connect)"
)

SIGNATURES = (
    fault(
        r"collective mismatch error",
        "relaxed-ordering-forced nccl-env-differs",
        "Ranks disagree about a message's size.",
    ),
    fault(
        r"Out of bounds values {0,8}: [1-9]\d{0,19} FAILED",
        "nccl-wrong-values",
        "The collective gave wrong results.",
    ),
    fault(
        r"Failed to open libibverbs",
        "socket-fallback-no-libibverbs",
        "NCCL could not load the verbs library, so it cannot use RDMA.",
        Role.DEGRADED,
    ),
    fault(
        r"NET/IB ?: No device found",
        "socket-fallback-no-devices",
        "NCCL found no usable RDMA port.",
        Role.DEGRADED,
    ),
    fault(
        r"Using network Socket",
        "socket-fallback socket-fallback-no-devices",
        "NCCL chose TCP, so traffic between nodes does not use RDMA.",
        Role.DEGRADED,
    ),
    fault(
        r"Failed to initialize any NET plugin|Error: network .{1,60}? not found",
        "socket-fallback-no-devices hca-missing",
        "The network that NCCL was told to use is not available.",
    ),
    setup(
        r"Error while creating shared memory segment|failed to extend /dev/shm|posix_fallocate failed"
        r"|not enough space for \S{1,200} \(the shared-memory|Not enough memory to write total of",
        "shm-too-small",
        "A segment could not be created in /dev/shm.",
    ),
    setup(
        r"Error while attaching to shared memory segment",
        "shm-too-small",
        "A segment in /dev/shm is gone: ranks do not share it, or systemd's RemoveIPC deleted it.",
    ),
    setup(
        r"Mismatched NCCL version detected|connecting to address with family 0",
        "nccl-version-mismatch",
        "Ranks seem to have loaded different versions of NCCL.",
    ),
    setup(
        r"undefined symbol: p?nccl",
        "nccl-version-mismatch",
        "The program loaded an older NCCL than the one that it was built with.",
    ),
    setup(
        r"is neither AF_INET\(2\) nor AF_INET6\(10\)|no socket interface found"
        r"|NET/Socket : no interface found"
        r"|No IP interface found|No usable listening interface",
        "bootstrap-ifname-differs",
        "A node lacks the interface that NCCL starts up over.",
    ),
    setup(
        rf"{_CONNECT}.{{0,160}}?No route to host",
        "firewall-blocks-bootstrap bootstrap-ifname-differs",
        "NCCL's TCP connection was rejected, as a firewall does, or went to an address that leads nowhere.",
    ),
    setup(
        rf"{_CONNECT}.{{0,160}}?(?:refused|exceeded retries)",
        "bootstrap-ifname-differs firewall-blocks-bootstrap",
        "Nothing listens where NCCL connects: that rank died, "
        "or the address is of an interface like docker0.",
        Role.UNLISTED,
    ),
    setup(
        rf"{_CONNECT}.{{0,160}}?(?:failed|returned|exceeded|timed out)",
        "bootstrap-ifname-differs firewall-blocks-bootstrap",
        "NCCL's TCP connection failed: a wrong interface (set NCCL_SOCKET_IFNAME), "
        "a firewall or a dead peer.",
    ),
    setup(
        r"wrong type \d{1,10} != \d|[Mm]essage truncated",
        "nccl-env-differs",
        "Ranks disagree about the protocol.",
    ),
    setup(
        r"Detected mixed local (?:Coll)?Net device counts",
        "nccl-hca-unused port-down",
        "Ranks found different numbers of HCAs.",
    ),
    setup(
        r"Duplicate GPU detected|Multiple Ranks are using the same GPU",
        "launcher-failed gpus-hidden",
        "Two ranks were placed on one GPU. Start one rank for each GPU, and let each see them all.",
    ),
    setup(
        r"Bootstrap Root : (?:mismatch in|rank \d{1,7} of)|Invalid rank requested",
        "launcher-failed",
        "Ranks disagree about their numbers. Look for two jobs on one port, or a wrong world size.",
    ),
    setup(
        r"Invalid NCCL_COMM_ID|Unrecognized (?:element|prefix) token|no algorithm/protocol available"
        r"|verify NCCL_OOB_NET_IFNAME|Could not force merge NICs|Invalid config \w{1,40} attribute",
        "nccl-setting-refused",
        "NCCL cannot work with one of its settings.",
    ),
    setup(
        r"XML (?:Parse|Mismatch|Import|Topology has|Graph has)|Could not open XML|Could not find real path of"
        r"|Attribute \w{1,40} of node \w{1,40} not found|Could not find any local path"
        r"|Could not find NET with id"
        r"|too many (?:XML|Topo)|XML parser is limited|No path computed to go from",
        "nccl-setting-refused vm-flat-topology",
        "NCCL could not map the node's topology. Check NCCL_TOPO_FILE, and that /sys shows the real devices.",
    ),
    setup(
        r"ERROR (?:collect_ports_data|sharp_)|SHARP coll init error",
        "nccl-setting-refused",
        "SHARP could not start. Check sharp_am, or run with NCCL_COLLNET_ENABLE=0.",
        Role.UNLISTED,
    ),
    setup(
        r"NET/OFI .{0,120}?completed with error",
        "benchmark-failed",
        "A libfabric transfer failed. The peer may have died; FI_LOG_LEVEL=warn says more.",
        Role.UNLISTED,
    ),
    setup(
        r"invalid sizes? (?:specified )?for '",
        "benchmark-failed",
        "nccl-tests refuses the sizes given with -b, -e or -i.",
    ),
    setup(
        r"Connection closed by remote peer|Net : Connection closed|Socket recv failed while polling"
        r"|(?:socketProgress|SocketProgress)\w{0,3}: Call to |Call to recv from"
        r"|encountered a fatal error \(detected|\[Service thread\]"
        r"|\[Proxy Service",
        "benchmark-failed",
        "Another rank went away. The first error in that rank's log is the cause.",
        Role.ECHO,
    ),
    fault(
        r"remote process exited or there was a network error",
        "benchmark-failed",
        "Another rank died, or the network failed. NCCL_DEBUG=WARN shows which.",
        Role.ECHO,
    ),
    fault(r"Test timeout \(", "benchmark-failed", "A collective did not finish in time.", Role.ECHO),
    setup(
        r"Watchdog caught collective operation timeout",
        "benchmark-failed",
        "A collective hung: a rank never joined it, or the network lost its data.",
        Role.ECHO,
    ),
    setup(
        r"internal error - please report|'internal error|NCCL error.{0,200}?internal error|ncclInternalError",
        "benchmark-failed bootstrap-ifname-differs",
        "NCCL failed internally, as when a node lacks the interface that it starts up over.",
        Role.ECHO,
    ),
    setup(
        r"Test CUDA failure|Cuda failure",
        "benchmark-failed",
        "A CUDA call failed. Check nvidia-smi and the kernel log on that node.",
        Role.UNLISTED,
    ),
    setup(
        r"unhandled (?:system|cuda) error|invalid usage|Test NCCL failure|nccl\w{1,20}Error: |NCCL error",
        "benchmark-failed",
        "An NCCL call failed. NCCL_DEBUG=WARN shows why.",
        Role.ECHO,
    ),
    setup(r"NCCL WARN ", "benchmark-failed", "NCCL reported an error.", Role.UNLISTED),
    setup(r"Test failure \S{1,200}:\d", "", "nccl-tests gave up.", Role.TRAILER),
)
