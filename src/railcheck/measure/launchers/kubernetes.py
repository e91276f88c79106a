"""Runs jobs as Kubeflow MPIJobs, through kubectl alone."""

import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

import yaml

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import common, mpijob
from railcheck.measure.launchers.job import Launched, LaunchError
from railcheck.measure.launchers.mpijob_watch import Watch
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output
from railcheck.tools import Unreadable, kubernetes, shell

FIRST_PAUSE_S, LONGEST_PAUSE_S = 2, 15
KUBECTL_S = 120
PODS_GONE_S = 60
JOBS_PER_CREATE = 64
KUBECTLS_AT_ONCE = 16


def describe(inventory: Inventory, job: Job) -> str:
    job = common.with_alike_values_shared(job)
    return yaml.safe_dump(mpijob.manifest(inventory, job, "railcheck", "by-hand"), sort_keys=False)


class KubernetesLauncher:
    def __init__(self, inventory: Inventory, cluster: Cluster) -> None:
        self._inventory = inventory
        self._cluster = cluster

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        try:
            return _Round(self._inventory, self._cluster, jobs).run()
        except _LoginLostError as error:
            login = common.login_node(self._inventory.document.nccl)
            return [Launched(lost={login: error.lost}) for _ in jobs]


class _LoginLostError(Exception):
    def __init__(self, lost: Lost) -> None:
        self.lost = lost


class _Round:
    """Jobs that run at once. They share a label, so one kubectl call polls or deletes them all."""

    def __init__(self, inventory: Inventory, cluster: Cluster, jobs: Sequence[Job]) -> None:
        site = mpijob.site_settings(inventory)
        self._inventory = inventory
        self._cluster = cluster
        self._login = common.login_node(inventory.document.nccl)
        self._kubectl = kubernetes.Kubectl(str(site.kubeconfig or ""), site.context, site.namespace)
        self._id = f"rc-{secrets.token_hex(4)}"
        self._watches = {
            f"{self._id}-{index}": Watch(common.with_alike_values_shared(job), site.wait_s)
            for index, job in enumerate(jobs)
        }
        self._outputs: dict[str, dict[str, Output]] = {name: {} for name in self._watches}
        # kubectl deletes jobs one by one, at a few a second.
        self._delete = Command(self._kubectl.delete(self._id), KUBECTL_S + len(jobs))

    def run(self) -> list[Launched]:
        self._refuse_node_env()
        try:
            created = self._create()
            self._follow()
        finally:
            deletion = self._clean_up()
        if not deletion.ok:
            self._report_left_behind(created, deletion)
        return [
            Launched(
                {role: (self._login, output) for role, output in self._outputs[name].items()},
                hosts=watch.hosts,
                launch_error=watch.error,
            )
            for name, watch in self._watches.items()
        ]

    def _refuse_node_env(self) -> None:
        for watch in self._watches.values():
            if names := sorted({name for env in watch.job.node_env.values() for name in env}):
                message = (
                    f"an MPIJob gives all its nodes the same variables, but {', '.join(names)} must differ"
                )
                watch.fail(("launcher-failed", message))

    def _create(self) -> list[str]:
        names = list(self._unfinished())
        chunks = {names[at]: names[at : at + JOBS_PER_CREATE] for at in range(0, len(names), JOBS_PER_CREATE)}
        commands = {
            first: Command(self._kubectl.create(), KUBECTL_S, stdin=self._manifests(chunk))
            for first, chunk in chunks.items()
        }
        outputs = self._send(
            Batch(on_close={self._id: self._delete}, run=common.at_most(KUBECTLS_AT_ONCE, commands))
        )
        for first, chunk in chunks.items():
            for name in set(chunk) - kubernetes.created(outputs[first].stdout):
                self._kubectl_failed(name, "create", outputs[first])
        return list(self._unfinished())

    def _manifests(self, names: Sequence[str]) -> str:
        return kubernetes.as_stream(
            [mpijob.manifest(self._inventory, self._watches[name].job, name, self._id) for name in names]
        )

    def _follow(self) -> None:
        # The commands do the waiting and the timing, so that a simulated clock serves as well.
        get = Command(self._kubectl.status(self._id), KUBECTL_S)
        now_s = 0.0
        while watches := self._unfinished():
            pause_s = min(FIRST_PAUSE_S + int(now_s / 20), LONGEST_PAUSE_S)
            pause = Command(("sleep", str(pause_s)), pause_s + common.GRACE_S)
            outputs = self._send(Batch(run=common.at_most(1, {"pause": pause, "get": get})))
            now_s += pause_s + outputs["get"].duration_s
            statuses = _statuses(outputs["get"])
            for name, watch in watches.items():
                if statuses is not None:
                    watch.see(statuses.get(name), now_s)
                elif watch.overdue(now_s):  # Until then the API server may come back.
                    self._kubectl_failed(name, "get", outputs["get"])
                if watch.error:
                    self._outputs[name]["get"] = _own_rows(outputs["get"], name)
            if statuses is not None:
                self._fetch_logs({name: watch for name, watch in watches.items() if watch.done})

    def _fetch_logs(self, watches: Mapping[str, Watch]) -> None:
        commands = {
            name: Command(self._kubectl.logs_to_stderr(watch.launcher.name), KUBECTL_S, thin=watch.job.thin)
            for name, watch in watches.items()
            if watch.launcher
        }
        if not commands:
            return
        for name, log in self._send(Batch(run=common.at_most(KUBECTLS_AT_ONCE, commands))).items():
            watch = watches[name]
            if not log.ok:
                self._kubectl_failed(name, "logs", log)
                continue
            self._outputs[name]["job"] = output = self._job_output(watch, log)
            watch.error = watch.error or _launch_error(output)

    def _job_output(self, watch: Watch, log: Output) -> Output:
        return Output(
            mpijob.mpirun_argv(self._inventory, watch.job),
            watch.launcher.exit_code if watch.launcher else None,
            stdout=log.text,
            problem="timeout" if watch.timed_out else "stopped" if watch.error else None,
            started=log.started - watch.ran_s,
            duration_s=watch.ran_s,
        )

    def _clean_up(self) -> Output:
        deletion = self._send(Batch(run={"delete": self._delete}))["delete"]
        if deletion.ok:
            # Until the pods are gone they hold the GPUs. If they linger, the next job waits for them.
            gone = Command(self._kubectl.await_pods_gone(self._id, PODS_GONE_S), PODS_GONE_S + common.GRACE_S)
            self._send(Batch(on_close={self._id: None}, run={"gone": gone}))
        return deletion

    def _report_left_behind(self, names: Sequence[str], deletion: Output) -> None:
        message = (
            f"the MPIJob was not deleted ({common.last_words(deletion)}); run: {shlex.join(deletion.argv)}"
        )
        for name in names:
            self._outputs[name]["delete"] = deletion
            self._watches[name].fail(self._watches[name].error or ("launcher-failed", message))

    def _kubectl_failed(self, name: str, step: str, output: Output) -> None:
        self._outputs[name][step] = output
        own = [line for line in output.stderr.splitlines() if f'"{name}"' in line]
        reason = own[0] if own else common.last_words(output)
        self._watches[name].fail(
            self._watches[name].error
            or common.missing_tool("kubectl", self._login, output)
            or ("launcher-failed", f"kubectl {step} failed: {reason}")
        )

    def _unfinished(self) -> dict[str, Watch]:
        return {name: watch for name, watch in self._watches.items() if not watch.done}

    def _send(self, batch: Batch) -> dict[str, Output]:
        reply = self._cluster.exchange({self._login: batch})[self._login]
        if isinstance(reply, Lost):
            raise _LoginLostError(reply)
        return reply.outputs


def _statuses(output: Output) -> dict[str, kubernetes.JobStatus] | None:
    try:
        return kubernetes.parse_status(output.stdout) if output.ok else None
    except Unreadable:
        return None


def _own_rows(output: Output, name: str) -> Output:
    rows = [row for row in output.stdout.split("\n") if f"\t{name}\t" in row or f"\t{name}-" in row]
    return replace(output, stdout="\n".join(rows))


def _launch_error(output: Output) -> LaunchError | None:
    if not kubernetes.never_launched(output.stdout):
        return None
    if unfit := common.unfit_mpirun(output):
        return unfit
    if output.exit_code == shell.NOT_FOUND:
        return "tool-missing", "mpirun was not found in the image; set `mpi_home`"
    attempts = kubernetes.LAUNCH_ATTEMPTS
    return (
        "launcher-ssh",
        f"mpirun did not reach the worker pods in {attempts} attempts; the image needs sshd",
    )
