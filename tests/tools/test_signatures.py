from pathlib import Path

import pytest

from railcheck.diagnose.causes import CAUSES
from railcheck.tools import signatures

CAPTURES = Path(__file__).parents[1] / "captures"
WARN = "a:7:9 [0] net_ib.cc:1 NCCL WARN"
COMPLETION = f"{WARN} NET/IB : Got completion from peer 10.0.0.2<4711> with"

# Each line is a message, under the cause that it must name first.
MESSAGES = {
    "pcie-downtrain": [
        "UEFI0031: PCIe downtrain is detected on PCIe Device Slot 36",
    ],
    "gpu-off-bus": ["Unable to determine the device handle for GPU 0000:1B:00.0: GPU is lost."],
    "nvlink-down": [
        f"{WARN} Cuda failure 'uncorrectable NVLink error detected during the execution'",
        "Link 3: <inactive>",
        "NCCL WARN P2P is disabled between NVLINK connected GPUs 1 and 0",
    ],
    "link-flap": [
        "Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81)",
        "NET/IB : Got async event : port error",
        "NET/IB : Got async event : path migrated",
    ],
    "no-subnet-manager": [" Port number 1 state is Init"],
    "port-down": [" Port number 1 state is Down"],
    "hca-missing": [
        f"{WARN} NET/OFI OFI fi_getinfo() call failed: No data available",
        "IB device mlx5_9 not found",
        " Did not detect devices",
    ],
    "gpus-hidden": [
        "Invalid number of GPUs: 8 requested but only 1 were found.",
        f"{WARN} Failed to open libnvidia-ml.so.1",
        f"{WARN} failed to peer with device 1: 217",
        "No such device ID (8) exists in system",
        "cuInit(0) returned 100",
    ],
    "peermem-ofed-build-mismatch": ["nv_peer_mem: Unknown symbol ib_register_peer_memory_client (err -2)"],
    "fabric-manager-version-mismatch": ["interface version 530.30.02 don't match with driver version 530.41"],
    "fabric-manager-not-running": ["Error 802: system not yet initialized", "cuInit(0) returned 802"],
    "driver-library-mismatch": [
        "cuInit(0) returned 803",
        "Failed to initialize NVML: Driver/library version mismatch",
    ],
    "fabric-manager-restarted-no-reset": [
        f"{WARN} Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152",
        "transport/nvls.cc:158 NCCL WARN Cuda failure 1 'invalid argument'",
    ],
    "peermem-missing": [
        "neither nv_peer_mem, or nvidia_peermem detected.",
        f"{WARN} Call to ibv_reg_mr_iova2 failed with error Bad address",
        "DMA-BUF is not supported on this GPU",
        "Couldn't allocate MR with error=14",
    ],
    "memlock-limit": [
        "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.",
        f"{WARN} Call to ibv_create_cq failed",
        "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory",
    ],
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
        "UCX  ERROR Invalid gid[0] on mlx5_6:1",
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
    "shm-too-small": [
        f"{WARN} Error while attaching to shared memory segment /dev/shm/nccl-1",
        "*** Signal: Bus error (7)",
        "Error while creating shared memory segment nccl-shm-1",
        "No space left on device",
    ],
    "nccl-version-mismatch": [
        "all_reduce_perf: symbol lookup error: undefined symbol: ncclCommRegister",
        "connecting to address with family 0",
        "Mismatched NCCL version detected",
    ],
    "bootstrap-ifname-differs": [
        f"{WARN} socketPollConnect: connect to 10.0.0.2<1> returned Connection refused",
        f"{WARN} socketStartConnect: Connect to 10.0.0.2<1> failed : Network is unreachable",
        "family 7 is neither AF_INET(2) nor AF_INET6(10)",
    ],
    "nccl-env-differs": ["socketFinalizeAccept: wrong type 4 != 3", "message truncated : receiving 8 bytes"],
    "ucx-wrong-library": ["UCX WARN UCP API version is incompatible: required >= 1.15"],
    "mpi-picks-docker0": [
        "At least one pair of MPI processes are unable to reach each other for",
        "Open MPI failed to TCP connect to a peer MPI process.",
        "received unexpected process identifier [[1,1],5]",
    ],
    "firewall-blocks-bootstrap": [
        "slurmstepd: error: pmixp_coll_ring.c:742: collective timeout seq=0",
        "connect: No route to host",
        "An ORTE daemon has unexpectedly failed after launch and before",
        "socketStartConnect: Connect to 10.0.0.2<4711> failed : No route to host",
    ],
    "openmpi-too-old-for-hca": [
        "WARNING: No preset parameters were found for the device",
        "WARNING: There was an error initializing an OpenFabrics device.",
    ],
    "tool-missing": [
        "bash: line 1: orted: command not found",
        "bash: module: command not found",
        "mpirun was unable to find the specified executable file",
    ],
    "launcher-ssh": [
        "ssh: connect to host gpu02 port 22: No route to host",
        "ORTE was unable to reliably start one or more daemons.",
    ],
    "launcher-failed": [
        "a: Test CUDA failure common.cu:941 'invalid device ordinal'",
        "bind: Address already in use",
        f"{WARN} Bootstrap Root : rank 1 of 2 ranks has already checked in",
        "[mpiexec@a] match_arg (lib/utils/args.c:166): unrecognized argument allow-run-as-root",
        "A request was made to bind to that would result in binding more",
        "Open RTE was unable to open the hostfile:",
        "A requested component was not found, or was unable to be opened.",
        "slurmstepd: error: pyxis: failed to import docker image",
        "[a:1] PMIX ERROR: UNREACHABLE in file server/pmix_server.c",
        "*** An error occurred in MPI_Init",
        "srun: error: Task launch for StepId=7.0 failed on node a",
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
        f"{WARN} NET/OFI Request completed with error. RC: 21",
        "*** An error occurred in MPI_Send",
        "pml_ucx.c:1  Error: no endpoint",
        f"{COMPLETION} error 10, opcode 0, len 0, vendor err 136",
        f"{WARN} Cuda failure 700 'an illegal memory access was encountered'",
        "invalid size specified for 'maxbytes'",
        f"{WARN} socketProgress: Connection closed by remote peer a<1>",
        "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)",
        "a: Test CUDA failure common.cu:1 'unknown error'",
        f"{WARN} Proxy append out of bounds",
        "UCX  ERROR failed to get boot id",
        " Couldn't allocate PD",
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
    "gpu-ecc-errors": ["a: Test CUDA failure common.cu:1 'uncorrectable ECC error encountered'"],
    "compute-mode": ["all CUDA-capable devices are busy or unavailable"],
    "perftest-no-dmabuf": ["ib_write_bw: unrecognized option '--use_cuda_dmabuf'"],
    "gpu-needs-reset": ["Unable to get the power state: GPU requires reset"],
    "driver-not-loaded": ["NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."],
    "cuda-build-mismatch": [
        f"{WARN} Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'"
    ],
    "gpu-memory-full": [
        "a: Test CUDA failure common.cu:1 'out of memory'",
    ],
    "imex-down": [f"{WARN} MNNVL (cliqueSize 8) is available but not working on this system."],
    "rdma-devices-hidden": [f"{WARN} Call to ibv_open_device failed"],
    "rdma-option-refused": ["Unable to create QP.", "The device does not support On-Demand Paging."],
    "gid-empty-in-container": [f"{WARN} NET/IB: read failed in ncclIbRoceGetVersionNum: Invalid argument"],
    "pkey-index-wrong": ["Failed to modify QP to INIT, ret=22"],
    "open-files-limit": [f"{WARN} ncclOsSocketTryAccept: Accept failed: Too many open files"],
    "host-memory-full": ["slurmstepd: error: Detected 1 oom_kill event in StepId=7.0."],
    "nccl-hca-unused": [f"{WARN} Detected mixed local Net device counts across ranks (min 7, max 8)."],
    "nccl-setting-refused": [
        "ERROR sharp_get_local_data failed",
        f"{WARN} Unrecognized element token 'rings'",
        f"{WARN} XML Parse : Unexpected EOF",
    ],
    "ucx-no-transport": [
        "UCX  WARN  network device 'mlx5_9:1' is not available, please use one or more of: 'lo'(tcp)",
        "UCX  ERROR no active messages transport to <no debug data>",
        "UCX  ERROR connect(fd=41, dest_addr=172.17.0.1:4711) failed: Connection refused",
        "Fatal: UD endpoint 0x1 to <no debug data>: unhandled timeout error",
    ],
    "version-mismatch": ["ORTE_ERROR_LOG: Data unpack would read past end of buffer"],
    "node-unreachable": ["srun: error: Node failure on gpu02"],
}
EXAMPLES = [(cause, line) for cause, lines in MESSAGES.items() for line in lines]
NO_CAUSE = [
    " Couldn't get context for the device",
    " Unable to init the socket connection",
    " .. a pid 7: Test failure common.cu:891",
    "mpirun detected that one or more processes exited with non-zero status",
    "srun: error: gpu01: task 0: Exited with exit code 3",
    "unable to open mca_btl_ofi: cannot open shared object file: No such file or directory (ignored)",
    "[a:1] 7 more processes have sent help message help-mpi-btl-openib.txt / no device params found",
    "libibverbs: Warning: couldn't load driver 'libvmw_pvrdma-rdmav34.so'",
    "Conflicting CPU frequency values detected: 800.000000 != 2601.239000.",
    f"{WARN} NET/IB : mlx5_0:1 Got non-fatal async event: GID table change(18)",
    f"{WARN} NCCL_WORK_FIFO_BYTES=3 is being ignored because it is not a power of 2.",
    f"{WARN} NET/OFI Only EFA provider is supported",
    "ucp_worker.c:1 UCX  WARN  1 endpoint was not closed",
    "bash: warning: setlocale: LC_ALL: cannot change locale",
    "a:7:9 [0] NCCL INFO Call to connect returned Connection refused, retrying",
    "a:7:9 [0] NCCL INFO NET/Plugin: Failed to find ncclCollNetPlugin_v8 symbol.",
    "# Out of bounds values : 0 OK",
]


@pytest.mark.parametrize(("cause", "line"), EXAMPLES)
def test_message(cause, line):
    (found,) = signatures.match(f"before\n{line}\r\nafter")
    assert (found.signature.causes[0], found.line) == (cause, line.strip())


def test_every_signature_has_an_example_and_known_causes():
    lines = [*(line for _, line in EXAMPLES), *NO_CAUSE]
    shown = {found.signature for line in lines for found in signatures.scan(line)}
    assert [signature.meaning for signature in signatures.SIGNATURES if signature not in shown] == []
    assert {cause for signature in signatures.SIGNATURES for cause in signature.causes} <= set(CAUSES)


@pytest.mark.parametrize("line", NO_CAUSE)
def test_trailers_and_noise_are_ignored(line):
    assert signatures.match(line) == signatures.fatal(line) == []


def test_whatever_can_end_a_run_names_a_cause():
    assert all(
        signature.causes for signature in signatures.SIGNATURES if signature.role <= signatures.Role.ECHO
    )


@pytest.mark.parametrize(
    "line",
    [
        "WARNING: No preset parameters were found for the device",
        "srun: job 7 queued and waiting for resources",
        "a:7:9 [0] NCCL INFO Using network Socket",
        "UCX WARN UCP API version is incompatible: required >= 1.15",
        "/home/a/.bashrc: line 3: module: command not found",
    ],
)
def test_a_warning_is_never_why_a_run_failed(line):
    assert signatures.match(line)
    assert signatures.fatal(line) == []


def test_the_first_fatal_line_leads():
    lines = [f"{WARN} Call to ibv_create_cq failed", f"{WARN} Cuda failure 'out of memory'"]
    for order in (lines, lines[::-1]):
        assert [found.line for found in signatures.fatal("\n".join(order))] == order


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
        ("nccl/too-many-gpus", "gpus-hidden", True),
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


def test_an_error_after_many_like_lines_keeps_its_line_number():
    text = "".join(f"step {step} loss 0.5\n" for step in range(5000)) + "Unable to create QP."
    assert [found.number for found in signatures.fatal(text)] == [5001]
