"""Makes a pod for each node, opens a shell in it, and removes it afterwards."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from kubernetes import client, config, stream
from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import HTTPError
from yaml import YAMLError

from railcheck.remote.gate import Gate
from railcheck.remote.pods import manifest
from railcheck.remote.pods.pipe import PodPipe
from railcheck.remote.settings import PodOptions, Target
from railcheck.remote.transport import LostError, Pipe

_AT_ONCE = 32
_REQUEST_S = 30
_FIRST_POLL_S, _LONGEST_POLL_S = 0.25, 5
_NEVER_STARTS = ("ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_NO_GPUS_LEFT = ("UnexpectedAdmissionError", f"OutOf{manifest.GPU}")

Json = dict[str, Any]


class _GpusTakenError(Exception):
    """Since they were last seen to be free."""


class PodTransport:
    python = "python3"
    files_per_node = 1

    def __init__(self, options: PodOptions, run_id: str, needs_gpus: Callable[[str], bool]) -> None:
        """Raises ValueError for a kubeconfig that cannot be used."""
        self._options, self._run_id, self._needs_gpus = options, run_id, needs_gpus
        self._settings = client.Configuration()
        path = options.kubeconfig and str(options.kubeconfig)
        try:
            config.load_kube_config(path, options.context, self._settings, persist_config=False)
            contexts, current = (
                config.list_kube_config_contexts(path) if not options.namespace else ([], None)
            )
        except (config.ConfigException, OSError, YAMLError, TypeError) as error:
            raise ValueError(f"the kubeconfig {path or 'of this user'} cannot be used: {error}") from None
        chosen = next((each for each in contexts if each["name"] == options.context), current)
        self._namespace = options.namespace or (chosen and chosen["context"].get("namespace")) or "default"
        self._settings.connection_pool_maxsize = _AT_ONCE
        self._api = client.CoreV1Api(client.ApiClient(self._settings))
        self._gate = Gate(_AT_ONCE)
        self._has_made_pods = self._is_closed = False

    def node_names(self, selector: str) -> list[str]:
        """Raises LostError."""
        nodes = self._ask("list nodes", self._api.list_node, label_selector=selector)
        return [node["metadata"]["name"] for node in nodes["items"]]

    def turn(self, target: Target) -> AbstractContextManager[object]:
        return self._gate.turn()

    def open(self, target: Target) -> Pipe:
        node = self._ask("get nodes", self._api.read_node, target.address)
        allocatable = int(node["status"].get("allocatable", {}).get(manifest.GPU, 0))
        holders = self._gpu_holders(target.address) if allocatable else ""
        gpus = allocatable if self._needs_gpus(target.name) and not holders else 0
        try:
            return self._shell(target.address, gpus, holders)
        except _GpusTakenError:
            return self._shell(target.address, 0, "another pod")

    def close(self) -> None:
        self._is_closed = True
        if self._has_made_pods:
            with suppress(LostError):  # Each also ends by itself.
                selector = f"{manifest.RUN_LABEL}={self._run_id}"
                self._ask(
                    "delete pods",
                    self._api.delete_collection_namespaced_pod,
                    self._namespace,
                    label_selector=selector,
                )
        self._api.api_client.close()

    def _gpu_holders(self, node: str) -> str:
        """Without the right to list them, the kubelet's refusal of our own claim tells as much."""
        alive = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
        try:
            pods = self._ask("list pods", self._api.list_pod_for_all_namespaces, field_selector=alive)[
                "items"
            ]
        except LostError:
            return ""
        return ", ".join(
            "the pod {namespace}/{name}".format(**pod["metadata"])
            for pod in pods
            if pod["metadata"].get("labels", {}).get(manifest.RUN_LABEL) != self._run_id
            if any(
                each.get("resources", {}).get("limits", {}).get(manifest.GPU, "0") != "0"
                for each in pod["spec"]["containers"]
            )
        )

    def _shell(self, node: str, gpus: int, holders: str) -> Pipe:
        body = manifest.pod(self._options, node, self._run_id, gpus)
        self._has_made_pods = True
        name = self._ask("create pods", self._api.create_namespaced_pod, self._namespace, body)["metadata"][
            "name"
        ]
        try:
            command = manifest.shell_command(self._await_running(name), holders)
            # `stream` alters the client that it is given, so each has its own.
            with self._refusals("get and create pods/exec"), client.ApiClient(self._settings) as own:
                opened = stream.stream(
                    client.CoreV1Api(own).connect_get_namespaced_pod_exec,
                    name,
                    self._namespace,
                    command=command,
                    container=manifest.CONTAINER,
                    **dict.fromkeys(("stdin", "stdout", "stderr", "binary"), True),
                    _preload_content=False,
                )
        except BaseException:
            self._delete(name)
            raise
        return PodPipe(opened.sock, partial(self._delete, name))

    def _await_running(self, name: str) -> str:
        """Gives the image's id."""
        began, waiting = time.monotonic(), "the node's kubelet has not taken it up"
        while (waited_s := time.monotonic() - began) < self._options.wait_s and not self._is_closed:
            time.sleep(min(_FIRST_POLL_S + waited_s / 10, _LONGEST_POLL_S))
            status = self._ask("get pods", self._api.read_namespaced_pod, name, self._namespace)["status"]
            container: Json = next(iter(status.get("containerStatuses", ())), {})
            state = container.get("state", {})
            if "running" in state:
                return str(container.get("imageID", ""))
            if status.get("reason") in _NO_GPUS_LEFT and manifest.GPU in status.get("message", ""):
                raise _GpusTakenError
            told = state.get("waiting") or state.get("terminated") or status
            waiting = ": ".join(filter(None, (told.get("reason"), told.get("message")))) or waiting
            if status["phase"] in ("Failed", "Succeeded") or told.get("reason") in _NEVER_STARTS:
                raise LostError(
                    "pod-not-started", f"The pod did not start ({waiting.replace(name, 'POD')[:300]})."
                )
        raise LostError(
            "pod-not-started", f"The pod did not start within {self._options.wait_s} s ({waiting[:300]})."
        )

    def _delete(self, name: str) -> None:
        with suppress(LostError):
            self._ask("delete pods", self._api.delete_namespaced_pod, name, self._namespace)

    def _ask(self, right: str, call: Callable[..., Any], *arguments: object, **keywords: object) -> Json:
        """The client's own models would take longer to build than the API server takes to answer."""
        with self._refusals(right):
            answer: Json = json.loads(
                call(*arguments, **keywords, _preload_content=False, _request_timeout=_REQUEST_S).data
            )
            return answer

    @contextmanager
    def _refusals(self, right: str) -> Iterator[None]:
        try:
            yield
        except ApiException as error:
            raise LostError("pod-refused", self._explained(right, error)) from None
        except (HTTPError, OSError) as error:
            reason = type(getattr(error, "reason", error)).__name__
            raise LostError(
                "node-unreachable", f"The API server at {self._settings.host} does not answer ({reason})."
            ) from None

    def _explained(self, right: str, error: ApiException) -> str:
        said = f"{error.reason} {error.body}"
        if "PodSecurity" in said:
            label = "pod-security.kubernetes.io/enforce=privileged"
            command = f"kubectl label --overwrite namespace {self._namespace} {label}"
            return f"Pod security forbids a privileged pod; run `{command}`."
        if error.status == 401:
            return "The API server does not accept the kubeconfig's credentials; log in again."
        if " cannot " in said and "Forbidden" in said:
            scope = "ClusterRole" if right.endswith("nodes") else f"Role in the namespace {self._namespace}"
            return f"RBAC does not let this user {right}; grant that in a {scope}."
        if error.status == 404 and right == "get nodes":
            return "Kubernetes has no node of this name; give the one that `kubectl get nodes` shows."
        with suppress(ValueError, KeyError, TypeError):
            said = json.loads(error.body)["message"]
        return f"Kubernetes refused to {right} ({re.sub(r'railcheck-[a-z0-9]{5}', 'POD', said)[:300]})."
