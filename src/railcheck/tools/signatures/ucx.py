"""Messages of UCX, the transport under Open MPI."""

from railcheck.tools.signatures.signature import Role, setup

SIGNATURES = (
    setup(
        r"UCP API version is incompatible",
        "ucx-wrong-library",
        "An older UCX was loaded than the one that this MPI was built for.",
        Role.DEGRADED,
    ),
    setup(
        r"(?:is|are) not available, please use one or more of",
        "ucx-no-transport",
        "UCX lacks a device or transport that it was told to use.",
        Role.WARNING,
    ),
    setup(
        r"no usable transports/devices|no [\w -]{1,60} transport to |Destination is unreachable"
        r"|PML ucx cannot be selected|No components were able to be opened in the pml",
        "ucx-no-transport",
        "UCX has no transport that reaches the peer.",
    ),
    setup(
        r"connect\(fd=\d{1,7}, dest_addr=.{1,80}?\) failed",
        "ucx-no-transport firewall-blocks-bootstrap",
        "UCX's TCP connection failed: it chose an interface that does not lead to the peer, "
        "or the peer died.",
    ),
    setup(
        r"UD endpoint .{0,200}?timeout error|Endpoint timeout",
        "ucx-no-transport cross-rail-unreachable",
        "The peer did not answer UCX over the device that it chose.",
    ),
    setup(r"UCX {1,2}(?:ERROR|FATAL)", "benchmark-failed", "UCX reported an error.", Role.UNLISTED),
    setup(r"UCX {1,2}WARN", "", "UCX goes on after its warnings.", Role.WARNING),
)
