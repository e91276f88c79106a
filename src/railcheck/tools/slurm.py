"""Slurm's srun and squeue."""


def jobs_argv(node_name: str) -> tuple[str, ...]:
    """Lists the jobs that hold a node. Where squeue is missing, the node has no Slurm."""
    # --all includes hidden partitions, and --states overrides a SQUEUE_STATES in the login's environment.
    states = "--states=RUNNING,SUSPENDED,COMPLETING,CONFIGURING"
    return ("squeue", "--noheader", "--all", states, f"--nodelist={node_name}", "--format=%A|%u|%T")


def foreign_jobs(text: str, user: str | None, own_job_id: int | str | None) -> list[str]:
    """The jobs in the output of `jobs_argv` that are someone else's, such as `job 4711 of alice`."""
    rows = (line.strip().split("|") for line in text.splitlines())
    return [
        f"job {row[0]} of {row[1]}"
        for row in rows
        if len(row) == 3 and row[0].isdigit() and row[0] != str(own_job_id) and row[1] != user
    ]
