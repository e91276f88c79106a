"""The general forms of an error, for lines that no other signature fits."""

from railcheck.tools.signatures.signature import Role, setup

SIGNATURES = (
    setup(
        r"unrecognized option|invalid option|unknown option",
        "benchmark-failed",
        "This version of the tool lacks an option that it was given.",
    ),
    setup(
        r"No route to host",
        "firewall-blocks-bootstrap",
        "A TCP connection between nodes was rejected, as a firewall does.",
    ),
    setup(r"\.[ch]:\d{1,6} {1,2}Error: ", "benchmark-failed", "A library reported an error.", Role.UNLISTED),
    setup(
        r"exited on signal|Segmentation fault|Caught signal \d|Signal: \w|core dumped",
        "benchmark-failed",
        "A process crashed or was killed. Its backtrace, or the node's kernel log, shows where.",
        Role.ECHO,
    ),
    setup(
        r"(?:srun|slurmstepd|sbatch|salloc): (?:error|fatal):",
        "launcher-failed",
        "Slurm reported an error.",
        Role.ECHO,
    ),
    setup(
        r"(?:^|[:\]]) ?(?:Couldn't|Unable to|Failed to) \w|non-zero status: -?\d",
        "benchmark-failed",
        "The tool reported an error.",
        Role.ECHO,
    ),
)
