"""Causes that show when connecting, launching or measuring."""

from railcheck.diagnose.causes.cause import EVERYTHING, GPU_TRAFFIC, Cause


def _setup(title: str, advice: str) -> Cause:
    return Cause(title, "setup", "node", advice)


def _nccl_setting(title: str, advice: str) -> Cause:
    return Cause(title, "configuration", "node", advice, ("nccl",))


LOAD_CAUSES = {
    "unexplained": _setup("Unexplained", "Read the check's message and its attached output."),
    "not-run": _setup("The run ended early", "Finish it with --resume."),
    "node-unreachable": _setup("Node does not answer", "Check its power and management link, then --resume."),
    "ssh-login-refused": _setup("SSH login refused", "Check the user and key under `ssh`, then --resume."),
    "ssh-host-key": _setup("Host key not trusted", "Verify the node's key, then update known_hosts."),
    "python-missing": _setup("No Python on the node", "Install python3, version 3.6 or later."),
    "node-held": _setup("Another run holds the node", "Wait for that run to end, then --resume."),
    "node-rebooted": Cause(
        "Node rebooted during the run",
        "hardware",
        "node",
        "Read the previous boot's kernel log and the BMC event log. Suspect power and cooling.",
        EVERYTHING,
    ),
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
    "scheduler-refused": _setup(
        "The scheduler did not start the job", "Check the partition, quota and state of the nodes."
    ),
    "nccl-tests-without-mpi": _setup(
        "nccl-tests ran without MPI",
        "Run `make clean`, build with MPI=1, and launch with the MPI that it is linked against.",
    ),
    "hca-slow": Cause(
        "HCA port is slow",
        "hardware",
        "hca",
        "Nothing on the node explains it. Reset the card, then swap the cable, then replace the card.",
        EVERYTHING,
        ("mlxfwreset -d {pci} -l 3 reset",),
    ),
    "port-no-traffic": Cause(
        "HCA port carries no RDMA traffic",
        "hardware",
        "hca",
        "The link is up, yet transfers fail. Check the switch port's VLAN and MTU, then cable and card.",
        EVERYTHING,
        ("mlxlink -d {pci} -m -c",),
    ),
    "gpudirect-slow": Cause(
        "Transfers from GPU memory are slow or fail",
        "hardware",
        "hca",
        "Host memory is fine, so check the PCIe path between this HCA and its GPU: ACS, IOMMU, seating.",
        GPU_TRAFFIC,
        ("nvidia-smi topo -m",),
    ),
    "node-slow": Cause(
        "Every port of the node is slow",
        "configuration",
        "node",
        "Compare its BIOS, power profile and memory with a healthy node's.",
        EVERYTHING,
    ),
    "leaf-slow": Cause(
        "Leaf switch is slow",
        "hardware",
        "switch",
        "Check the switch's uplinks, error counters, buffers and temperature.",
        EVERYTHING,
    ),
    "rail-slow": Cause(
        "A whole rail is slow",
        "configuration",
        "rail",
        "Compare this rail's switches and HCA settings with a healthy rail's.",
        EVERYTHING,
    ),
    "fabric-slow": Cause(
        "The whole fabric misses its limit",
        "configuration",
        "rail",
        "Look for a fleet-wide setting: declared rate and PCIe, MTU, traffic class, queue pairs, BIOS.",
        EVERYTHING,
    ),
    "congestion": Cause(
        "Leaf uplinks are congested",
        "configuration",
        "switch",
        "If the design is oversubscribed, declare `fabric.oversubscription`. If not, uplinks are missing.",
        EVERYTHING,
    ),
    "link-slow": Cause(
        "One of two ports, or the path between them, is slow",
        "hardware",
        "hca",
        "Test each end against healthy nodes, with --nodes and --partners.",
        EVERYTHING,
    ),
    "nvlink-slow": Cause(
        "NCCL is slow or fails within the node",
        "hardware",
        "node",
        "Run `dcgmi diag -r 3`, and check NVLink error counters and Fabric Manager's log.",
        ("nccl",),
        ("nvidia-smi nvlink -e",),
    ),
    "nccl-node-slow": _nccl_setting(
        "NCCL is slow or fails whenever this node takes part",
        "Compare its /etc/nccl.conf, libraries, ACS and CPU settings with a healthy node's.",
    ),
    "nccl-group-slow": _nccl_setting(
        "NCCL is slow or fails in a group, and no one node is to blame",
        "Check what the nodes share: routing, congestion control, switch uplinks and NCCL settings.",
    ),
    "nccl-site-settings": _nccl_setting(
        "NCCL fails only with the site's own settings",
        "Compare /etc/nccl.conf and `nccl.env` with the environment of the run that passed.",
    ),
    "nccl-wrong-values": Cause(
        "NCCL returned wrong values",
        "hardware",
        "node",
        "Keep the node out of service. Run `dcgmi diag -r 3`, and remove any NCCL_PROTO override.",
        ("nccl",),
    ),
    "nccl-hca-unused": _nccl_setting(
        "NCCL did not use the declared HCAs",
        "NCCL skips unknown names and inactive ports silently. Compare its list with `ibv_devinfo`.",
    ),
    "socket-fallback": _nccl_setting(
        "NCCL fell back to TCP",
        "Check that the ranks see /dev/infiniband and libibverbs, and that NCCL_IB_DISABLE is not set.",
    ),
    "socket-fallback-no-devices": _nccl_setting(
        "NCCL found no RDMA device and fell back to TCP",
        "Give the job /dev/infiniband, the IPC_LOCK capability and unlimited locked memory.",
    ),
    "socket-fallback-no-libibverbs": _nccl_setting(
        "NCCL could not load libibverbs and fell back to TCP", "Install libibverbs where the ranks run."
    ),
    "hca-names-differ": _nccl_setting(
        "HCA names mean different cards on different nodes",
        "Make the naming uniform, or give this node's names under its `rails` in the inventory.",
    ),
    "hca-prefix-match": _nccl_setting(
        "NCCL_IB_HCA matched more devices than meant", "Start the list with `=`, which makes it exact."
    ),
    "bootstrap-ifname-differs": _nccl_setting(
        "NCCL_SOCKET_IFNAME names an interface that a node lacks", "List every node's name for it."
    ),
    "memlock-limit": Cause(
        "Too little locked memory",
        "configuration",
        "node",
        "Set soft and hard memlock to unlimited for logins and for the scheduler's daemon.",
        EVERYTHING,
    ),
    "shm-too-small": _nccl_setting("/dev/shm is too small", "Give the container a larger /dev/shm."),
    "mpi-picks-docker0": _nccl_setting(
        "Open MPI chose the wrong interface", "Name the right one in `nccl.interface` or btl_tcp_if_include."
    ),
    "firewall-blocks-bootstrap": _nccl_setting(
        "A firewall blocks NCCL's TCP ports", "Allow TCP between the nodes on the bootstrap interface."
    ),
    "nccl-version-mismatch": _nccl_setting(
        "Ranks loaded different NCCL versions", "Keep one version everywhere, system and pip copies alike."
    ),
    "openmpi-too-old-for-hca": Cause(
        "Open MPI is too old for the HCA", "configuration", "node", "Use HPC-X, or Open MPI 4 or later."
    ),
    "ucx-wrong-library": Cause(
        "The wrong UCX library was loaded",
        "configuration",
        "node",
        "Put HPC-X's UCX first in LD_LIBRARY_PATH, and pass that to the ranks with -x.",
    ),
    "mpi-slow": Cause(
        "The site's MPI is slow or fails",
        "configuration",
        "node",
        "Check that MPI uses UCX over the rails, and that it was built with CUDA.",
    ),
    "rdma-device-plugin-race": _nccl_setting(
        "The RDMA device plugin started before the driver", "Restart the plugin on that node."
    ),
}
