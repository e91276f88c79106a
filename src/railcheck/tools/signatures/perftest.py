"""perftest's own messages: its options, and the TCP connection over which its two ends agree."""

from railcheck.tools.signatures.signature import Role, setup

SIGNATURES = (
    setup(
        r"unrecognized option .--use_cuda_dmabuf|DMABUF requested but not supported in this build",
        "perftest-no-dmabuf",
        "This perftest cannot use dma-buf.",
    ),
    setup(
        r"unrecognized option .--use_cuda|Unsupported memory type",
        "perftest-no-cuda",
        "This perftest was built without CUDA.",
    ),
    setup(
        r"not compatible with versions older than| mismatch: local=",
        "perftest-version-mismatch",
        "The two ends differ in version or options.",
    ),
    setup(
        r"Duration mode (?:currently )?doesn't|TOS only valid for|Multiple QPs only available"
        r"|Bidirectional is only available|please check that DURATION|Duplicated argument"
        r"|Perftest (?:supports|doesn't support) |DMA-BUF cannot be used without|Invalid Command line"
        r"|Invalid Connection type|Invalid MTU - |connection (?:not|only) possible in"
        r"|does not support RDMA_CM",
        "benchmark-failed",
        "perftest refuses this combination of options.",
    ),
    setup(
        r"does not support On-Demand Paging|post send properties are not supported|verb is not supported with"
        r"|OOO unsupported by HCA|Requested QP size might be too big",
        "rdma-option-refused",
        "The device lacks a feature that was asked for.",
    ),
    setup(
        r"Couldn't listen to port",
        "control-connection-failed",
        "The control port is taken, usually by a leftover server.",
    ),
    setup(
        r"Couldn't connect to |Problem in resolving basic address",
        "control-connection-failed",
        "The TCP control connection failed: the server was not ready, dead or behind a firewall.",
    ),
    setup(
        r"Failed to negotiate parameters",
        "perftest-version-mismatch",
        "The two ends differ in version or options, or the peer exited.",
        Role.ECHO,
    ),
    setup(
        r"Couldn't read remote address|Couldn't read reports|Failed to exchange [\w ]{1,40}? between"
        r"|Unable to (?:read|write) (?:from|to) socket/rdma_cm",
        "control-connection-failed perftest-version-mismatch",
        "The peer exited or uses other options. Its output has the cause.",
        Role.ECHO,
    ),
    setup(
        r"Couldn't get context for the device|Unable to init the socket connection"
        r"|Couldn't create IB resources"
        r"|Unable to find the Infiniband/RoCE device|Unable to Connect the HCA's|Parser function exited with"
        r"|Failed to complete run_iter|Completion with error at|Unable to perform rdma_|Failed to create MR"
        r"|Test exited with Error|Error occurred (?:in run_iter|while running)"
        r"|Unable to open file descriptor",
        "",
        "perftest gave up.",
        Role.TRAILER,
    ),
)
