"""What keeps a check from being made: access, tools and launchers."""

from railcheck.diagnose.causes.cause import Cause


def _setup(title: str, advice: str) -> Cause:
    return Cause(title, "setup", "node", advice)


CAUSES = {
    "unexplained": _setup("Unexplained", "Read the check's message and its attached output."),
    "not-run": _setup("The run ended early", "Finish it with --resume."),
    "node-unreachable": _setup("Node does not answer", "Check its power and management link, then --resume."),
    "ssh-login-refused": _setup(
        "SSH login refused", "Let the user and key under `ssh` log in, then --resume."
    ),
    "ssh-host-key": _setup("Host key not trusted", "Verify the node's key, then update known_hosts."),
    "python-missing": _setup("No Python on the node", "Install python3, version 3.6 or later."),
    "node-held": _setup("Another run holds the node", "Wait for that run to end, then --resume."),
    "node-busy": _setup("Node is in use", "Drain it, or pass --load-busy-nodes to load it anyway."),
    "no-partner": _setup("Nothing to compare or pair with", "Name healthy nodes with --partners."),
    "limit-missing": _setup("No limit can be derived", "Give one under `limits`, or null to turn it off."),
    "benchmark-invalid": _setup(
        "The benchmark did not measure what was asked", "Read its output for the device, peer and size used."
    ),
    "benchmark-failed": _setup("The benchmark did not finish", "Run the attached command by hand."),
    "control-connection-failed": _setup(
        "perftest's TCP connection failed",
        "Let the nodes reach each other's addresses on the ports from `rdma.first_tcp_port` up.",
    ),
    "perftest-no-cuda": _setup(
        "perftest was built without CUDA",
        "Install a CUDA build and put its folder under `path`, or set `expect.gpudirect: false`.",
    ),
    "launcher-failed": _setup("The launcher could not run the job", "Run the attached command by hand."),
    "launcher-ssh": _setup(
        "Nodes cannot log in to each other", "mpirun needs SSH between the nodes, with no password or prompt."
    ),
    "mpi-cannot-connect": _setup(
        "MPI cannot connect the nodes",
        "Allow TCP between them, or name an interface that joins them in `nccl.interface`. "
        "If they are only slow to start a job, raise `ssh.connect_timeout_s`.",
    ),
    "rank-lost": _setup(
        "A rank died or never joined",
        "Look for what ended it, such as the kernel's OOM killer; then --resume.",
    ),
    "ranks-cannot-connect": _setup(
        "NCCL cannot connect the nodes",
        "Allow TCP between them, or name an interface that joins them in `nccl.interface`.",
    ),
    "container-image-missing": _setup(
        "The image is not on the node", "Put it there, or set `container.pull: true` to have it pulled."
    ),
    "container-denied": _setup(
        "The login may not start containers",
        "Give it access, as through the group `docker`, or set `container.sudo: true`.",
    ),
    "container-failed": _setup(
        "The container does not start", "Run the attached command by hand. `container.args` adds arguments."
    ),
    "pod-refused": _setup(
        "Kubernetes refused the node's pod", "Grant what the message names, then --resume."
    ),
    "pod-not-started": _setup(
        "The node's pod did not start",
        "Check the image, its pull secret and the node's kubelet; then --resume.",
    ),
    "mpi-not-open-mpi": _setup(
        "mpirun is not Open MPI's",
        "Give Open MPI's folder under `nccl.mpi_home` and build nccl-tests with it, or launch with Slurm.",
    ),
    "scheduler-refused": _setup(
        "The scheduler did not start the job", "Check the partition, quota and state of the nodes."
    ),
    "nccl-tests-without-mpi": _setup(
        "nccl-tests ran without MPI",
        "Run `make clean`, build with MPI=1, and launch with the MPI that it is linked against.",
    ),
    "tool-missing": _setup(
        "A tool is missing",
        "Install it, add its folder under `path`, or list the check under `out_of_scope`.",
    ),
    "sudo-missing": _setup(
        "A read needs root",
        "Give the login passwordless sudo for that command, or list the check under `out_of_scope`.",
    ),
    "vm-hides-pcie-state": _setup(
        "The virtual machine hides its PCIe state",
        "Check the hypervisor, or set `virtual_machines: true` and rely on the bandwidth tests.",
    ),
    "counter-missing": _setup(
        "The driver lacks a counter", "These counters are mlx5's. For another driver, use `out_of_scope`."
    ),
    "no-congestion": _setup(
        "The load made no congestion",
        "If the fabric has its own congestion control, list the check under `out_of_scope`.",
    ),
    "output-unreadable": _setup("A tool's output could not be read", "Run the attached command by hand."),
}
