"""Messages of Open MPI, Hydra, Slurm, PMIx, SSH and container runtimes."""

from railcheck.tools.signatures.signature import Role, setup

_MPI = (
    setup(
        r"failed to TCP connect to a peer MPI process|received unexpected process identifier"
        r"|detected an inbound MPI TCP connection request|btl_tcp.{0,160}?connect\(\) to .{1,60}? failed",
        "mpi-picks-docker0",
        "MPI tried an interface that does not lead to its peer.",
    ),
    setup(
        r"pair of MPI processes are unable to reach|at least one MPI process is unreachable"
        r"|None of the TCP networks specified|No network interfaces were found for out-of-band",
        "mpi-picks-docker0 launcher-failed",
        "MPI has no way to a peer. Check that its btl list has tcp, and that its interface is on every node.",
    ),
    setup(
        r"Host key verification failed|Permission denied \((?:publickey|password|gssapi)"
        r"|Could not resolve hostname|ssh: connect to host|kex_exchange_identification|by pam_slurm_adopt",
        "launcher-ssh",
        "The launcher could not log in to another node.",
    ),
    setup(
        r"was unable to find the specified executable|application as it could not access"
        r"|execve\(\): .{0,300}?No such file|error while loading shared libraries"
        r"|(?:orted|prted|hydra_pmi_proxy|mpirun|srun|_perf|_bw|_lat)"
        r": (?:command not found|not found|No such file)"
        r"|execvp error on file|\"plm_rsh_agent\" was set to a path",
        "tool-missing",
        "A program or one of its libraries is missing on a node.",
    ),
    # A login script prints this too, and the job goes on.
    setup(r": command not found", "tool-missing", "A program is missing on a node.", Role.WARNING),
    setup(
        r"symbol lookup error|version `\w{1,40}[\d.]{1,12}' not found|detected a mismatch in versions"
        r"|Data unpack would read past end|UNPACK-PAST-END|PACK-MISMATCH",
        "version-mismatch",
        "Programs and libraries of different versions are mixed, on one node or between nodes.",
    ),
    setup(
        r"\[(?:mpiexec|mpirun)@.{0,200}?unrecognized argument",
        "launcher-failed",
        "This is MPICH's or Intel MPI's launcher, and it was given an option that it lacks, "
        "such as Open MPI's.",
    ),
    setup(
        r"not enough slots available|already filled\.|requested more processes than the ppr"
        r"|number of processes exceeds the allocated",
        "launcher-failed",
        "mpirun was given fewer slots than ranks. Name them, as in -H node:8.",
    ),
    setup(
        r"would result in binding more|requested more cpus per process|found no available cpus",
        "launcher-failed",
        "mpirun has too few CPUs to bind the ranks. Try --bind-to none.",
    ),
    setup(
        r"unable to open the hostfile|(?:parse error|bad parameter) in the hostfile"
        r"|not included in the current allocation|contains at least one node not",
        "launcher-failed",
        "mpirun cannot use its list of hosts. Compare it with the nodes of the allocation.",
    ),
    setup(
        r"has detected an attempt to run as root",
        "launcher-failed",
        "mpirun refuses to run as root without --allow-run-as-root.",
    ),
    setup(
        r"A requested component was not found",
        "launcher-failed",
        "Open MPI or PMIx lacks the component named below this line. For munge, set PMIX_MCA_psec=native; "
        "for others, compare --mca with ompi_info.",
    ),
    setup(
        r"unable to reliably start one or more daemons|A daemon died unexpectedly",
        "launcher-ssh launcher-failed",
        "mpirun could not start its daemon on a node: check SSH, PATH and libraries there.",
        Role.UNLISTED,
    ),
    setup(
        r"daemon has unexpectedly failed after launch|unable to complete a TCP connection"
        r"|unable to establish a communication connection",
        "firewall-blocks-bootstrap mpi-picks-docker0",
        "mpirun's daemon started, but could not connect back.",
    ),
    setup(
        r"has lost communication with a remote daemon",
        "launcher-failed",
        "A node died, or its control connection did.",
        Role.UNLISTED,
    ),
    setup(
        r"does not know how to route a message",
        "launcher-failed",
        "mpirun's control network does not reach a node.",
        Role.UNLISTED,
    ),
)

_SCHEDULERS = (
    setup(
        r"direct launched using \"srun\"|not built with SLURM's PMI|Invalid MPI type|PMI2_Init failed"
        r"|No PMIx server was reachable|cannot find mpi plugin|can not load PMIx library"
        r"|specified plugin name for mpi/",
        "launcher-failed",
        "srun's --mpi plugin is missing or does not match this MPI. Choose from `srun --mpi=list`, "
        "usually pmix.",
    ),
    setup(
        r"Unable to allocate resources|Requested node configuration is not available|DUE TO PREEMPTION"
        r"|Unable to create step for job|Batch job submission failed|Unable to confirm allocation"
        r"|Unable to contact slurm controller",
        "scheduler-refused",
        "Slurm did not grant the nodes, or took them back.",
    ),
    setup(
        r"DUE TO NODE FAILURE|Node failure on ",
        "node-unreachable",
        "Slurm lost a node during the job.",
    ),
    setup(
        r"pyxis: (?:failed|couldn't|child \d{1,10} failed)|ImagePullBackOff|ErrImagePull"
        r"|OCI runtime \w{1,20} failed",
        "launcher-failed",
        "The container did not start. Check the image's name, its registry's credentials and its mounts.",
    ),
    setup(
        r"pmixp_coll.{0,200}?collective timeout",
        "firewall-blocks-bootstrap launcher-failed",
        "Slurm's daemons did not all join MPI's start-up: one cannot reach the others, or started late.",
    ),
    setup(
        r"PMIX ERROR|PMIx?_Init failed|mpi/pmix\w{0,4}: ERROR|OPAL ERROR",
        "launcher-failed",
        "The ranks and their launcher could not talk. Check that both use the same PMIx.",
        Role.ECHO,
    ),
    setup(
        r"time limit for job execution has been reached|DUE TO TIME LIMIT",
        "benchmark-failed",
        "The job was stopped at its time limit.",
        Role.ECHO,
    ),
    setup(
        r"BackoffLimitExceeded",
        "launcher-failed",
        "The launcher pod failed every attempt. Its log has the cause.",
        Role.ECHO,
    ),
)

_ENDINGS = (
    setup(
        r"was unable to (?:launch|start) the specified application"
        r"|It looks like \w{1,20} failed for some reason"
        r"|An error occurred in MPI_Init|Fatal error in P?MPI_Init",
        "launcher-failed",
        "MPI could not start. Check that the launcher belongs to the MPI that the program was built with.",
        Role.ECHO,
    ),
    setup(
        r"An error occurred in MPI_|Fatal error in P?MPI",
        "benchmark-failed",
        "An MPI call failed.",
        Role.ECHO,
    ),
    setup(
        r"exited with non-zero status|job {1,2}(?:\S{1,40} )?terminated normally, but|MPI_ABORT was invoked"
        r"|has exited due to process rank"
        r"|srun: error: \S{1,200} tasks? \S{1,200} |STEP \S{1,40} ON \S{1,200} CANCELLED"
        r"|BAD TERMINATION OF ONE|ChildFailedError",
        "",
        "A rank ended with an error, and the launcher stopped the job.",
        Role.TRAILER,
    ),
)

SIGNATURES = (*_MPI, *_SCHEDULERS, *_ENDINGS)
