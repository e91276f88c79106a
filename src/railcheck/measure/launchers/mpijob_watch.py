"""Follows one MPIJob from poll to poll, and says how it ended. No I/O."""

from dataclasses import dataclass, field

from railcheck.judge.benchmark import Job
from railcheck.measure.launchers.job import LaunchError
from railcheck.measure.launchers.mpijob import running_limit_s
from railcheck.tools.kubernetes import JobStatus, Pod

IMAGE_PATIENCE_S = 90
"""A registry may refuse a few pulls when many nodes ask at once."""


@dataclass(slots=True)
class Watch:
    job: Job
    wait_s: float
    done: bool = False
    error: LaunchError | None = None
    timed_out: bool = False
    launcher: Pod | None = None
    """Once it has started."""
    hosts: dict[str, str] = field(default_factory=dict)
    started_s: float = 0.0
    ran_s: float = 0.0
    _image_failing_since_s: float | None = None

    def fail(self, error: LaunchError) -> None:
        self.done, self.error = True, error

    def see(self, status: JobStatus | None, now_s: float) -> None:
        """`now_s` counts from the job's creation."""
        if status is None:
            self.fail(("launcher-failed", "the MPIJob was deleted before it ended"))
            return
        self.hosts |= {pod.name: self._node(pod) for pod in status.workers if pod.node}
        if status.launcher and status.launcher.started:
            if self.launcher is None:
                self.started_s = now_s
            self.launcher, self.ran_s = status.launcher, now_s - self.started_s

        if self.launcher and self.launcher.exit_code is not None:
            self.done = True
        elif status.ended:
            self.fail(("launcher-failed", f"the MPIJob ended before its launcher did: {status.ended}"))
        elif self.launcher:
            self.done = self.timed_out = self.overdue(now_s)
        elif self._image_keeps_failing(status, now_s) or self.overdue(now_s):
            self.fail(self._why_not_started(status))

    def overdue(self, now_s: float) -> bool:
        return now_s > (self.started_s + running_limit_s(self.job) if self.launcher else self.wait_s)

    def _node(self, pod: Pod) -> str:
        """A Node object may be named with a domain that its hostname label lacks."""
        short = pod.node.partition(".")[0]
        return short if pod.node not in self.job.nodes and short in self.job.nodes else pod.node

    def _image_keeps_failing(self, status: JobStatus, now_s: float) -> bool:
        if not any(pod.image_fails for pod in _pods(status)):
            self._image_failing_since_s = None
            return False
        if self._image_failing_since_s is None:
            self._image_failing_since_s = now_s
        return now_s - self._image_failing_since_s >= IMAGE_PATIENCE_S

    def _why_not_started(self, status: JobStatus) -> LaunchError:
        pods = _pods(status)
        if pod := next((pod for pod in pods if pod.image_fails), None):
            advice = "check `image` and `pull_secret`"
            return "launcher-failed", f"{self._node(pod)} cannot pull the image ({pod.waiting}); {advice}"
        if pod := next((pod for pod in pods if pod.unschedulable), None):
            placed = set(self.hosts.values())
            empty = ", ".join(node for node in self.job.nodes if node not in placed) or "the job's nodes"
            return "scheduler-refused", f"Kubernetes placed no pod on {empty} ({pod.unschedulable})"
        late = f"the MPIJob did not start in {self.wait_s:g} s"
        if pod := next((pod for pod in pods if not pod.started), None):
            where = f" on {self._node(pod)}" if pod.node else ""
            return "launcher-failed", f"{late}: its pod{where} still waits ({pod.waiting or 'Pending'})"
        missing = "the launcher pod" if len(status.workers) == len(self.job.nodes) else "its workers"
        advice = "check that mpi-operator runs, and the namespace's quota and pod security level"
        return "launcher-failed", f"{late}: nothing created {missing}; {advice}"


def _pods(status: JobStatus) -> list[Pod]:
    return [*status.workers, *filter(None, [status.launcher])]
