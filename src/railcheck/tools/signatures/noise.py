"""Messages that look like errors, and that runs which work print too."""

from railcheck.tools.signatures.signature import Role, harmless, setup

SIGNATURES = (
    setup(
        r"No preset parameters were found",
        "openmpi-too-old-for-hca",
        "This Open MPI's openib transport does not know the HCA.",
        Role.WARNING,
    ),
    setup(
        r"error initializing an OpenFabrics device",
        "openmpi-too-old-for-hca",
        "Open MPI's openib transport could not use the HCA, so MPI takes UCX or TCP.",
        Role.WARNING,
    ),
    setup(
        r"Required node not available|queued and waiting for resources"
        r"|step creation (?:temporarily|still) disabled",
        "scheduler-refused",
        "The job had to wait for its nodes.",
        Role.WARNING,
    ),
    harmless(
        r"No OpenFabrics connection schemes|was unable to find any relevant network interfaces"
        r"|unable to open mca_\w{1,40}|infiniband ports on a device are not used by default"
        r"|non-excluded one OpenFabrics device|CMA support was requested|Read -1, expected \d",
        "Open MPI passed over a transport that it cannot use.",
    ),
    harmless(
        r"more process(?:es have| has) sent help message|to see all help / error", "Open MPI hid repeats."
    ),
    harmless(
        r"libibverbs: Warning: (?:couldn't load driver|couldn't open config|no userspace)",
        "libibverbs skipped a provider. That matters only if it is your HCA's.",
    ),
    harmless(
        r"Conflicting CPU frequency values|Device not recognized to implement inline"
        r"|Blueflame is not supported",
        "perftest goes on after this notice.",
    ),
    harmless(
        r"Got (?:non-fatal )?async (?:error )?event ?: (?:GID table change|client reregistration|port active"
        r"|communication established|SM change|P_Key change)|GID table changed",
        "The HCA reported a change that does not end a connection.",
    ),
    harmless(
        r"is being ignored because|is greater than the maximum allowed|defaulting to|Ignoring SHM locality"
        r"|Warning: remote FLID|NCCL_CTA_POLICY_EFFICIENCY are set|Unable to query port_num"
        r"|not supported before NCCL|unused environment variable|unused env variable"
        r"|No NVML, trying to use CUDA",
        "A setting or a port was passed over, and the run went on.",
    ),
    harmless(
        r"NET/OFI Only EFA provider is supported|(?:aws-ofi-nccl|NET/OFI) initialization failed",
        "The libfabric plugin stood down, so NCCL tries its other networks.",
    ),
    harmless(
        r"bash: warning: setlocale|cannot set terminal process group|Authorization required, but no"
        r"|Invalid MIT-MAGIC-COOKIE|X11 forwarding request failed|couldn't chdir to",
        "The login printed a notice.",
    ),
)
