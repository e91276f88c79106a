"""A node's pod, and the command that gives a shell in it."""

from typing import Any

from railcheck.remote.protocol import POD_STATE
from railcheck.remote.runner import ROOTS
from railcheck.remote.settings import PodOptions

GPU = "nvidia.com/gpu"
RUN_LABEL = "railcheck/run"
CONTAINER = "railcheck"

_HOST = "/host"
_DRIVER_ROOTS = (f"{_HOST}/run/nvidia/driver", _HOST)
"""GPU Operator's, and the host's own."""
_IN_USE = "/tmp/railcheck.lock"
_FIRST_EXEC_S = 60

# The driver's libraries alone are linked, as the C library beside them would not suit the image.
_SHELL = f"""mkdir -p /tmp/driver
for root in {" ".join(_DRIVER_ROOTS)}; do
  for folder in "$root"/usr/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu/nvidia/current \\
      "$root"/usr/lib64 "$root"/usr/local/glibc/usr/lib; do
    for library in "$folder"/libcuda.so.* "$folder"/libnvidia-*.so.*; do
      [ -f "$library" ] && ln -s "$library" /tmp/driver/ 2>/dev/null
    done
  done
done
export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}/tmp/driver"
export {ROOTS}={":".join(reversed(_DRIVER_ROOTS))} {POD_STATE}="$1"
ulimit -l unlimited
exec flock -s {_IN_USE} sh"""


def shell_command(image_id: str, gpu_holders: str) -> list[str]:
    return ["sh", "-c", _SHELL, "sh", f"{image_id}\n{gpu_holders}"]


def pod(options: PodOptions, node: str, run_id: str, gpus: int) -> dict[str, Any]:
    """It ends, and so frees its GPUs, once no shell is left in it."""
    container = {
        "name": CONTAINER,
        "image": options.image,
        "imagePullPolicy": options.pull_policy,
        "command": ["sh", "-c", f"sleep {_FIRST_EXEC_S}; exec flock {_IN_USE} true"],
        "env": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility"}],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": "host", "mountPath": _HOST}],
        "resources": {"limits": {GPU: str(gpus)} if gpus else {}},
    }
    spec = {
        "nodeName": node,
        "hostNetwork": True,
        "hostPID": True,
        "hostIPC": True,
        "tolerations": [{"operator": "Exists"}],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": options.deadline_s,
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "runtimeClassName": options.runtime_class,
        "imagePullSecrets": [{"name": options.pull_secret}] if options.pull_secret else [],
        "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
        "containers": [container],
    }
    return {"metadata": {"generateName": "railcheck-", "labels": {RUN_LABEL: run_id}}, "spec": spec}
