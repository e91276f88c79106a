"""What NCCL and MPI jobs show."""

from railcheck.diagnose.causes.cause import EVERYTHING, NCCL, Cause


def _nccl_setting(title: str, advice: str) -> Cause:
    return Cause(title, "configuration", "node", advice, NCCL)


CAUSES = {
    "nvlink-slow": Cause(
        "NCCL is slow or fails within the node",
        "hardware",
        "node",
        "Run `dcgmi diag -r 3`, and check NVLink error counters and Fabric Manager's log.",
        NCCL,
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
    "nccl-all-slow": _nccl_setting(
        "NCCL falls short alike in every group, so no part is to blame",
        "Tune what all nodes share: NCCL's version and plugin, queue pairs per connection, routing and "
        "congestion control. If this speed is what was agreed, set `limits.nccl_fabric_pct`.",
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
        NCCL,
    ),
    "nccl-hca-unused": _nccl_setting(
        "NCCL did not use the declared HCAs",
        "NCCL skips unknown names and inactive ports silently. Compare its list with `ibv_devinfo`.",
    ),
    "nccl-hca-staged": Cause(
        "NCCL does not use GPUDirect on one HCA",
        "configuration",
        "hca",
        "Check that `nvidia-smi topo -m` shows the HCA beside its GPU, and that NCCL_TOPO_FILE and "
        "NCCL_NET_GDR_LEVEL fit this server.",
        NCCL,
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
