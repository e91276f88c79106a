"""A real kube-apiserver and etcd on loopback, with the MPIJob resource and a kubelet that only serves logs.

No operator or scheduler runs. A test plays their part through `Kube`'s methods.
"""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import threading
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from support.machine import free_port, require, wait_until
from support.shared import shared_file

NAMESPACE = "acceptance"
CONTEXT = "under-test"
MPIJOBS = f"/apis/kubeflow.org/v2beta1/namespaces/{NAMESPACE}/mpijobs"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
JOB_LABEL = "training.kubeflow.org/job-name"


def find_program(name):
    folders = [os.environ.get("RAILCHECK_KUBE_BIN"), os.environ["PATH"]]
    program = shutil.which(name, path=":".join(filter(None, folders)))
    require(program, f"{name} is neither on PATH nor in RAILCHECK_KUBE_BIN (see docs/launchers.md)")
    return program


class Kube:
    def __init__(self, folder, nodes):
        self.programs = {name: find_program(name) for name in ("kube-apiserver", "etcd", "kubectl")}
        self.kubeconfig = Path(folder, "kubeconfig")
        self.logs = {}
        """By pod."""
        self._crd = shared_file("kubernetes/mpijobs-crd.yaml")
        self._folder = Path(folder)
        self._nodes = nodes
        self._port = free_port()
        self._token, self.token_without_rights = secrets.token_hex(), secrets.token_hex()

    def __enter__(self):
        with ExitStack() as self._running:
            self._start_api_server()
            self._populate(self._start_kubelet())
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def call(self, method, path, body=None):
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(
            f"https://127.0.0.1:{self._port}{path}?fieldValidation=Strict",
            data=body and json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
            method=method,
        )
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self._certificate))
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(
            request, timeout=10
        ) as reply:
            return json.load(reply)

    def jobs(self):
        return self.call("GET", MPIJOBS)["items"]

    def end_job(self, job, condition, reason, message=""):
        conditions = [
            {"type": "Created", "status": "True"},
            {"type": condition, "status": "True", "reason": reason, "message": message},
        ]
        self.call(
            "PATCH", f"{MPIJOBS}/{job['metadata']['name']}/status", {"status": {"conditions": conditions}}
        )

    def add_pod(self, job, role, suffix, node=None):
        """From the job's own template, so the API server validates that as a pod too."""
        template = job["spec"]["mpiReplicaSpecs"][role.title()]["template"]
        name = f"{job['metadata']['name']}-{role}-{suffix}"
        labels = {JOB_LABEL: job["metadata"]["name"], "training.kubeflow.org/job-role": role}
        metadata = template["metadata"] | {"name": name, "labels": template["metadata"]["labels"] | labels}
        self.call("POST", PODS, {"metadata": metadata, "spec": template["spec"] | {"nodeName": node}})
        return name

    def set_status(self, pod, **status):
        self.call("PATCH", f"{PODS}/{pod}/status", {"status": status})

    def set_container(self, pod, **state):
        name = "launcher" if "-launcher-" in pod else "worker"
        container = {
            "name": name,
            "state": state,
            "image": "",
            "imageID": "",
            "ready": False,
            "restartCount": 0,
        }
        self.set_status(pod, containerStatuses=[container])

    def collect_garbage(self):
        jobs = {job["metadata"]["name"] for job in self.jobs()}
        for pod in self.call("GET", PODS)["items"]:
            if pod["metadata"]["labels"][JOB_LABEL] not in jobs:
                self.call("DELETE", f"{PODS}/{pod['metadata']['name']}", {"gracePeriodSeconds": 0})

    @property
    def _certificate(self):
        return self._folder / "apiserver.crt"

    def _spawn(self, name, *arguments):
        with (self._folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen([self.programs[name], *arguments], stdout=log, stderr=log)
        self._running.callback(process.wait)
        self._running.callback(process.kill)

    def _start_api_server(self):
        etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._spawn(
            "etcd",
            *(f"--data-dir={self._folder / 'etcd'}", f"--initial-cluster=default={peers}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
        )
        tokens, key = self._folder / "tokens.csv", self._folder / "apiserver.key"
        tokens.write_text(f"{self._token},tester,1,system:masters\n{self.token_without_rights},stranger,2\n")
        certificate = ["-x509", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", self._certificate]
        subprocess.run(["openssl", "req", *certificate, *files], check=True, capture_output=True)
        self._spawn(
            "kube-apiserver",
            *(f"--etcd-servers={etcd}", f"--secure-port={self._port}", "--bind-address=127.0.0.1"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--tls-cert-file={self._certificate}", f"--tls-private-key-file={key}"),
            *(f"--token-auth-file={tokens}", "--service-account-issuer=test"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-cluster-ip-range=192.0.2.0/24", "--disable-admission-plugins=ServiceAccount"),
            *("--authorization-mode=RBAC", "--allow-privileged"),
            "--kubelet-preferred-address-types=InternalIP",
        )
        cluster = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority": str(self._certificate),
        }
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "tester", "user": {"token": self._token}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": "test", "user": "tester"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        wait_until(lambda: self._answers("/api/v1/namespaces/default"), 90)

    def _answers(self, path):
        try:
            return self.call("GET", path)
        except OSError:
            return False

    def _start_kubelet(self):
        logs = self.logs

        class Logs(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                _, _, _, pod, _ = url.path.split("/")  # /containerLogs/NAMESPACE/POD/CONTAINER
                tail = int(parse_qs(url.query).get("tailLines", ["0"])[0])
                body = "".join(logs.get(pod, "no log").splitlines(True)[-tail:]).encode()
                self.send_response(200 if pod in logs else 500)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                """Quiet."""

        server = self._running.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Logs))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._certificate, self._folder / "apiserver.key")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._running.callback(server.shutdown)
        return server.server_address[1]

    def _populate(self, kubelet_port):
        crd = yaml.load(self._crd.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
        }
        for node in self._nodes:
            self.call("POST", "/api/v1/nodes", {"metadata": {"name": node}, "status": status})
        wait_until(lambda: self._answers(MPIJOBS), 30)
