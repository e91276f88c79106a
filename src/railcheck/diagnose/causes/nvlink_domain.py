"""NVLink between the nodes of a rack."""

from railcheck.diagnose.causes.cause import NCCL, Cause

CAUSES = {
    "nvlink-clique-split": Cause(
        "A node is not in its NVLink domain's clique",
        "configuration",
        "node",
        "Check the partitions on the switch trays, and reseat the node if it is in none. If the split is "
        "meant, give each partition its `nvlink_domain`.",
        commands=("nvidia-smi -q | grep -A 4 Fabric",),
    ),
    "imex-down": Cause(
        "IMEX does not work",
        "configuration",
        "node",
        "Start nvidia-imex, and list the domain's nodes in /etc/nvidia-imex/nodes_config.cfg. Jobs also "
        "need a channel under /dev/nvidia-caps-imex-channels. If it is started for each job, set "
        "`expect.imex: per_job`.",
        commands=("nvidia-imex-ctl -N", "journalctl -u nvidia-imex"),
    ),
    "imex-not-started": Cause(
        "Nothing starts IMEX for this launcher's jobs",
        "setup",
        "node",
        "Use the launcher `slurm`, whose prolog or plugin starts it, or start nvidia-imex for the run.",
    ),
    "nvlink-fallback": Cause(
        "NCCL does not use NVLink between nodes",
        "configuration",
        "node",
        "Check that NCCL is 2.21 or later, that nothing sets NCCL_CUMEM_ENABLE=0, and that the ranks see "
        "their GPUs' cluster UUID.",
        NCCL,
    ),
    "nvlink-switch-slow": Cause(
        "NVLink is slow alike throughout a domain",
        "hardware",
        "nvlink_domain",
        "All nodes share the switch trays and the cable cartridges, so read those trays' link states and "
        "errors. Replace no compute tray for this.",
        NCCL,
    ),
}
