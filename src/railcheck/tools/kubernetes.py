"""Kubeflow's MPIJob (`kubeflow.org/v2beta1`), and the kubectl commands that run one."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from railcheck.tools import Argv, Unreadable

Json = dict[str, Any]

MPIJOBS = "mpijobs.kubeflow.org"
ROUND_LABEL = "railcheck/round"
_JOB_LABEL = "training.kubeflow.org/job-name"
_ROLE_LABEL = "training.kubeflow.org/job-role"
_HOSTNAME_LABEL = "kubernetes.io/hostname"

LAUNCH_ATTEMPTS = 8
LAUNCH_PAUSE_S = 10
_GAVE_UP = "railcheck: mpirun could not start on the workers in"


@dataclass(frozen=True, slots=True)
class JobPodOptions:
    image: str
    pull_secret: str | None = None
    networks: Sequence[str] = ()
    resources: Mapping[str, str] = field(default_factory=dict)
    tolerations: Sequence[Json] = ()


def launcher_command(probe: Sequence[str], mpirun: Sequence[str]) -> Argv:
    """A new worker's name and sshd take a while, so `probe` is retried. The benchmark never is."""
    script = f"""\
attempt=1
until said=$({shlex.join(probe)} 2>&1); do
  status=$?
  if [ $status = 127 ] || [ $attempt = {LAUNCH_ATTEMPTS} ]; then
    printf '%s\\n' "$said" "{_GAVE_UP} $attempt attempts"
    exit $status
  fi
  attempt=$((attempt + 1))
  sleep {LAUNCH_PAUSE_S}
done
echo "railcheck: launch attempts: $attempt"
exec "$@"
"""
    return ("sh", "-c", script, "sh", *mpirun)


def never_launched(log: str) -> bool:
    return _GAVE_UP in log


def manifest(
    name: str,
    round_id: str,
    *,
    nodes: Sequence[str],
    slots_per_worker: int,
    command: Sequence[str],
    options: JobPodOptions,
    lifetime_s: int,
) -> Json:
    """After `lifetime_s` the pods end by themselves, should nobody be left to delete the job."""
    launcher = _pod("launcher", round_id, nodes, options, lifetime_s)
    # The kubelet would replace $(NAME), and reads $$ as one dollar sign.
    launcher["spec"]["containers"][0]["command"] = [re.sub(r"\$(?=[$(])", "$$", word) for word in command]
    worker = _pod("worker", round_id, nodes, options, lifetime_s)
    _equip_worker(worker, name, options)
    return {
        "apiVersion": "kubeflow.org/v2beta1",
        "kind": "MPIJob",
        "metadata": {"name": name, "labels": {ROUND_LABEL: round_id}},
        "spec": {
            "slotsPerWorker": slots_per_worker,
            "launcherCreationPolicy": "WaitForWorkersReady",
            # The workers stay until the job is deleted, as only they tell which node a rank ran on.
            # A second launcher pod would hide an intermittent fault.
            "runPolicy": {"cleanPodPolicy": "None", "backoffLimit": 0},
            "mpiReplicaSpecs": {
                "Launcher": {"replicas": 1, "restartPolicy": "Never", "template": launcher},
                "Worker": {"replicas": len(nodes), "restartPolicy": "Never", "template": worker},
            },
        },
    }


def _pod(role: str, round_id: str, nodes: Sequence[str], options: JobPodOptions, lifetime_s: int) -> Json:
    on_nodes = {"matchExpressions": [{"key": _HOSTNAME_LABEL, "operator": "In", "values": list(nodes)}]}
    spec: Json = {
        "containers": [{"name": role, "image": options.image, "imagePullPolicy": "IfNotPresent"}],
        "activeDeadlineSeconds": lifetime_s,
        # sshd as process 1 may ignore SIGTERM, and the next round waits for these GPUs.
        "terminationGracePeriodSeconds": 5,
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_nodes]}
            }
        },
    }
    if options.pull_secret:
        spec["imagePullSecrets"] = [{"name": options.pull_secret}]
    if options.tolerations:
        spec["tolerations"] = [dict(toleration) for toleration in options.tolerations]
    return {"metadata": {"labels": {ROUND_LABEL: round_id}}, "spec": spec}


def _equip_worker(pod: Json, job_name: str, options: JobPodOptions) -> None:
    if options.networks:
        pod["metadata"]["annotations"] = {"k8s.v1.cni.cncf.io/networks": ",".join(options.networks)}
    workers = {"matchLabels": {_JOB_LABEL: job_name, _ROLE_LABEL: "worker"}}
    pod["spec"]["affinity"]["podAntiAffinity"] = {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": workers, "topologyKey": _HOSTNAME_LABEL}
        ]
    }
    # A container's own /dev/shm holds 64 MB, too little for NCCL.
    pod["spec"]["volumes"] = [{"name": "shm", "emptyDir": {"medium": "Memory"}}]
    pod["spec"]["containers"][0] |= {
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}},
        "resources": {"requests": dict(options.resources), "limits": dict(options.resources)},
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
    }


def as_stream(manifests: Sequence[Json]) -> str:
    """Not a `List`, which kubectl would validate by itself instead of leaving that to the server."""
    return "".join(f"{json.dumps(manifest)}\n" for manifest in manifests)


# Whole objects would repeat the node list for every pod: many megabytes on a large cluster.
_COLUMNS = ("{.kind}", "{.metadata.name}", "{.metadata.labels}", "{.spec.nodeName}", "{.status}")
_ROWS = "{range .items[*]}" + '{"\\t"}'.join(_COLUMNS) + '{"\\n"}{end}'


@dataclass(frozen=True, slots=True)
class Kubectl:
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None

    def create(self) -> Argv:
        """Takes `as_stream` on standard input, and goes on past an item that is refused."""
        return self._argv("create", "--validate=strict", "--output=name", "--filename=-")

    def status(self, round_id: str) -> Argv:
        return self._argv("get", f"{MPIJOBS},pods", _selector(round_id), f"--output=jsonpath={_ROWS}")

    def logs_to_stderr(self, pod: str) -> Argv:
        """A pod's log mixes both streams, so it goes where a launcher's NCCL log does."""
        return ("sh", "-c", 'exec >&2; exec "$@"', "sh", *self._argv("logs", "--tail=-1", pod))

    def delete(self, round_id: str) -> Argv:
        return self._argv("delete", MPIJOBS, _selector(round_id), "--wait=false")

    def await_pods_gone(self, round_id: str, timeout_s: int) -> Argv:
        return self._argv("wait", "--for=delete", "pods", _selector(round_id), f"--timeout={timeout_s}s")

    def _argv(self, *words: str) -> Argv:
        given = {"kubeconfig": self.kubeconfig, "context": self.context, "namespace": self.namespace}
        return ("kubectl", *(f"--{key}={value}" for key, value in given.items() if value), *words)


def _selector(round_id: str) -> str:
    return f"--selector={ROUND_LABEL}={round_id}"


def created(stdout: str) -> set[str]:
    return {line.rpartition("/")[2] for line in stdout.split()}


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    node: str
    started: bool
    exit_code: int | None
    unschedulable: str | None
    waiting: str | None
    """Why its container has not started."""

    @property
    def image_fails(self) -> bool:
        return bool(self.waiting and re.match(r"ErrImage|ImagePullBackOff|InvalidImageName", self.waiting))


@dataclass(slots=True)
class JobStatus:
    ended: str | None = None
    """The reason and message of `Succeeded` or `Failed`."""
    launcher: Pod | None = None
    workers: list[Pod] = field(default_factory=list)


def parse_status(text: str) -> dict[str, JobStatus]:
    """By job name, from `Kubectl.status`."""
    jobs: dict[str, JobStatus] = {}
    try:
        # kubectl lists the kinds in the order asked, so a job comes before its pods.
        for line in filter(None, text.split("\n")):
            kind, name, labels_text, node, status_text = line.split("\t")
            labels, status = json.loads(labels_text), json.loads(status_text or "{}")
            if kind == "MPIJob":
                ended = _condition(status, "Failed", "True") or _condition(status, "Succeeded", "True")
                jobs[name] = JobStatus(ended)
            elif job := jobs.get(labels.get(_JOB_LABEL)):
                if labels.get(_ROLE_LABEL) == "launcher":
                    job.launcher = _parse_pod(name, node, status)
                else:
                    job.workers.append(_parse_pod(name, node, status))
    except (ValueError, AttributeError, TypeError) as error:
        raise Unreadable(f"kubectl's list of jobs and pods is not in the form asked for ({error})") from None
    return jobs


def _parse_pod(name: str, node: str, status: Json) -> Pod:
    containers = status.get("containerStatuses") or ()
    # By name, because a service mesh may add containers of its own.
    state: Json = next(
        (c.get("state", {}) for c in containers if c.get("name") in ("launcher", "worker")), {}
    )
    return Pod(
        name,
        node,
        started="running" in state or "terminated" in state,
        exit_code=state.get("terminated", {}).get("exitCode"),
        unschedulable=_condition(status, "PodScheduled", "False"),
        # The pod's own reason is set when the kubelet turns it away.
        waiting=_reason(state.get("waiting") or status) or None,
    )


def _condition(status: Json, kind: str, value: str) -> str | None:
    for condition in status.get("conditions") or ():
        if (condition.get("type"), condition.get("status")) == (kind, value):
            return _reason(condition) or kind
    return None


def _reason(part: Json) -> str:
    return ": ".join(part[key] for key in ("reason", "message") if part.get(key))
