from pathlib import Path

import pytest

from railcheck.diagnose.causes import CAUSES
from railcheck.tools import signatures

CAPTURES = Path(__file__).parents[1] / "captures"
COMPLETION = "a:7:9 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer 10.0.0.2<4711> with"

# Each line is a message, under the cause that it must name first.
MESSAGES = {
    "pcie-downtrain": [
        "UEFI0031: PCIe downtrain is detected on PCIe Device Slot 36",
        "mlx5_core 0000:5e:00.0: 252.048 Gb/s available PCIe bandwidth, limited by 32.0 GT/s PCIe x8 link",
    ],
    "gpu-off-bus": ["GPU has fallen off the bus.", "NVRM: Xid (PCI:0000:1b:00): 79, pid=1"],
    "hbm-row-remap": ["NVRM: Xid (PCI:0000:1b:00): 48, pid=1", "Xid 63", "Xid 94"],
    "nvlink-down": ["NCCL WARN P2P is disabled between NVLINK connected GPUs 1 and 0"],
    "link-flap": ["NET/IB : Got async event : port error", "NET/IB : Got async event : GID table change"],
    "no-subnet-manager": [" Port number 1 state is Init"],
    "port-down": [" Port number 1 state is Down"],
    "hca-missing": ["IB device mlx5_9 not found", " Did not detect devices"],
    "gpu-missing": ["No such device ID (8) exists in system", "cuInit(0) returned 100"],
    "peermem-ofed-build-mismatch": ["nv_peer_mem: Unknown symbol ib_register_peer_memory_client (err -2)"],
    "fabric-manager-version-mismatch": ["interface version 530.30.02 don't match with driver version 530.41"],
    "fabric-manager-not-running": ["Error 802: system not yet initialized", "cuInit(0) returned 802"],
    "driver-library-mismatch": ["Failed to initialize NVML: Driver/library version mismatch"],
    "fabric-manager-restarted-no-reset": [
        "transport/nvls.cc:158 NCCL WARN Cuda failure 1 'invalid argument'"
    ],
    "peermem-missing": ["DMA-BUF is not supported on this GPU", "Couldn't allocate MR with error=14"],
    "memlock-limit": ["Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"],
    "rdma-device-plugin-race": ["error creating new device: non-Rdma Device"],
    "socket-fallback-no-libibverbs": ["NCCL INFO Failed to open libibverbs.so[.1]"],
    "socket-fallback-no-devices": ["NET/IB : No device found.", "Failed to initialize any NET plugin"],
    "socket-fallback": ["NCCL INFO Using network Socket"],
    "gid-index-differs": ["Call to ibv_modify_qp failed with error No such device"],
    "link-layer-mixed": [
        "Call to ibv_modify_qp failed with error Invalid argument",
        "Attempted to connect incompatible devices",
    ],
    "gid-index-wrong": [
        "Call to ibv_modify_qp failed with error Connection timed out errno 110",
        "Call to ibv_modify_qp failed",
        "Failed to modify QP 23 to RTR",
        "Found Incompatibility issue with GID types.",
        "Received 10 times ADDR_ERROR",
        " Failed status 12: wr_id 0 syndrom 0x81",
        " Failed status-transport retry counter exceeded (12): wr_id 0 syndrom 0x81",
        f"{COMPLETION} error 12, opcode 0, len 0, vendor err 129",
        f"{COMPLETION} status=12 opcode=4 len=0",
        f"{COMPLETION} status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0) vendor_err=129 hca mlx5_0",
    ],
    "mtu-mismatch-hosts": [
        "async fatal event: local access violation work queue error",
        "IBV_WC_LOC_LEN_ERR",
    ],
    "acs-enabled": [f"{COMPLETION} error 4, opcode 0, len 0, vendor err 81", " Failed status 4: wr_id 0"],
    "roce-traffic-class-wrong": ["syndrome TRANSPORT_RETRY_EXC_ERR"],
    "roce-flow-control-off": ["Transport retry count exceeded on mlx5_0:1/RoCE"],
    "relaxed-ordering-forced": ["NET/IB : collective mismatch error local size 1048576 remote 32768"],
    "nccl-wrong-values": ["# Out of bounds values : 12 FAILED"],
    "perftest-no-cuda": ["ib_write_bw: unrecognized option '--use_cuda=0'", " Unsupported memory type"],
    "perftest-version-mismatch": ["Failed to negotiate parameters", "size mismatch: local=8, remote=2"],
    "control-connection-failed": [
        "Couldn't listen to port 18515",
        "Couldn't connect to gpu01:18515",
        " Failed to exchange data between server and clients",
    ],
    "shm-too-small": ["Error while creating shared memory segment nccl-shm-1", "No space left on device"],
    "nccl-version-mismatch": ["connecting to address with family 0", "Mismatched NCCL version detected"],
    "bootstrap-ifname-differs": ["family 7 is neither AF_INET(2) nor AF_INET6(10)"],
    "nccl-env-differs": ["socketFinalizeAccept: wrong type 4 != 3", "message truncated : receiving 8 bytes"],
    "ucx-wrong-library": ["UCX WARN UCP API version is incompatible: required >= 1.15"],
    "mpi-picks-docker0": [
        "Open MPI failed to TCP connect to a peer MPI process.",
        "received unexpected process identifier [[1,1],5]",
    ],
    "firewall-blocks-bootstrap": ["socketStartConnect: Connect to 10.0.0.2<4711> failed : No route to host"],
    "openmpi-too-old-for-hca": [
        "WARNING: No preset parameters were found for the device",
        "WARNING: There was an error initializing an OpenFabrics device.",
    ],
    "tool-missing": ["mpirun was unable to find the specified executable file"],
    "launcher-ssh": [
        "ssh: connect to host gpu02 port 22: No route to host",
        "ORTE was unable to reliably start one or more daemons.",
    ],
    "launcher-failed": [
        "PRTE has lost communication with a remote daemon.",
        "ORTE does not know how to route a message to the specified daemon",
        "There are not enough slots available in the system",
        "mpirun has detected an attempt to run as root.",
        "srun: error: Invalid MPI type 'pmix'",
        "Duplicate GPU detected : rank 0 and rank 1",
        "BackoffLimitExceeded",
    ],
    "scheduler-refused": [
        "srun: error: Unable to allocate resources: Requested node configuration is not available",
        "srun: Required node not available (down, drained or reserved)",
    ],
    "benchmark-failed": [
        " Duration mode currently doesn't support running on all sizes.",
        "invalid option '?'",
        " Failed status 10: wr_id 0",
        " Failed status 13: wr_id 0",
        f"{COMPLETION} status=5 opcode=12 len=0 vendor err 249",
        "NET/IB : mlx5_0:1 async fatal event on QP",
        "a: Test NCCL failure common.cu:1 'internal error - please report this issue'",
        "a: Test NCCL failure common.cu:1 'remote process exited or there was a network error'",
        "a: Test NCCL failure common.cu:1 'unhandled system error'",
        "a: Test timeout (60s)",
        "mpirun noticed that process rank 3 with PID 0 on node a exited on signal 11",
        "*** STEP 7.0 ON a CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***",
    ],
}
EXAMPLES = [(cause, line) for cause, lines in MESSAGES.items() for line in lines]


@pytest.mark.parametrize(("cause", "line"), EXAMPLES)
def test_message(cause, line):
    (found,) = signatures.match(f"before\n{line}\r\nafter")
    assert (found.signature.causes[0], found.line) == (cause, line.strip())


def test_every_signature_has_an_example_and_known_causes():
    assert {signatures.match(line)[0].signature for _, line in EXAMPLES} == set(signatures.SIGNATURES)
    assert {cause for signature in signatures.SIGNATURES for cause in signature.causes} <= set(CAUSES)


@pytest.mark.parametrize(
    "line",
    [
        " Couldn't get context for the device",
        " Unable to init the socket connection",
        "mpirun detected that one or more processes exited with non-zero status",
        "srun: error: gpu01: task 0: Exited with exit code 3",
        "unable to open mca_btl_ofi: cannot open shared object file: No such file or directory (ignored)",
        "Conflicting CPU frequency values detected: 800.000000 != 2601.239000.",
        "# Out of bounds values : 0 OK",
        "NVRM: Xid (PCI:0000:1b:00): 13, pid=79",
    ],
)
def test_trailers_and_noise_are_ignored(line):
    assert signatures.match(line) == []


def test_the_specific_message_leads_wherever_it_stands():
    text = "No preset parameters were found\na: Test NCCL failure x\nGot async event : port error\n"
    firsts = [found.signature.causes[0] for found in signatures.match(text)]
    assert firsts == ["link-flap", "benchmark-failed", "openmpi-too-old-for-hca"]


@pytest.mark.parametrize(
    ("name", "cause", "setup"),
    [
        ("soft-roce/no-server", "control-connection-failed", True),
        ("soft-roce/no-cuda-build", "perftest-no-cuda", True),
        ("soft-roce/no-device", "hca-missing", False),
        ("soft-roce/wrong-gid", "gid-index-wrong", False),
        ("nccl/binary-missing", "tool-missing", True),
        ("nccl/unknown-flag", "benchmark-failed", True),
        ("nccl/too-many-gpus", "gpu-missing", False),
        ("nccl/forced-ib-absent", "socket-fallback-no-devices", False),
    ],
)
def test_captures(name, cause, setup):
    first = signatures.match((CAPTURES / f"{name}.txt").read_text())[0].signature
    assert (first.causes[0], first.setup) == (cause, setup)


def test_a_long_line_is_quoted_around_the_message():
    (found,) = signatures.match("x" * 10_000 + " Using network Socket " + "y" * 10_000)
    assert "Using network Socket" in found.line
    assert len(found.line) <= 300
