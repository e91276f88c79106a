"""etcd and an API server on the lab's management network, with certificates for users and kubelets."""

import json
import os
import subprocess
from base64 import b64encode
from contextlib import ExitStack
from pathlib import Path

from lab.guests import run, wait_until

ADDRESS = "192.168.49.1"


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._programs = Path(os.environ["RAILCHECK_KUBE_BIN"])
        self.authority = self.certificate("ca", "/CN=lab")

    def start(self):
        server = self.certificate("server", "/O=system:masters/CN=server", ADDRESS)
        self.admin = self.kubeconfig("admin", "/O=system:masters/CN=admin")
        self._spawn(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            "--listen-client-urls=http://127.0.0.1:2379",
            "--advertise-client-urls=http://127.0.0.1:2379",
        )
        self._spawn(
            "kube-apiserver",
            *(
                "--etcd-servers=http://127.0.0.1:2379",
                f"--bind-address={ADDRESS}",
                f"--advertise-address={ADDRESS}",
            ),
            *("--allow-privileged", "--authorization-mode=Node,RBAC", f"--client-ca-file={self.authority}"),
            *(f"--tls-cert-file={server}", f"--tls-private-key-file={server}"),
            *(f"--kubelet-client-certificate={server}", f"--kubelet-client-key={server}"),
            *("--kubelet-preferred-address-types=InternalIP", "--service-cluster-ip-range=192.0.2.0/24"),
            *(f"--service-account-key-file={server}", f"--service-account-signing-key-file={server}"),
            # No controller manager runs, which would make each namespace's default account.
            *("--service-account-issuer=lab", "--disable-admission-plugins=ServiceAccount"),
        )
        wait_until(lambda: self.kubectl("get", "--raw=/readyz", check=False) == "ok", "the API server", 180)

    def kubectl(self, *arguments, check=True):
        options = f"--kubeconfig={self.admin}", f"--cache-dir={self.folder}/cache"
        return run(str(self._programs / "kubectl"), *options, *arguments, check=check)

    def certificate(self, name, subject, address=None):
        """One file, with its key."""
        path = self.folder / f"{name}.pem"
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"
        signed = ("-CA", str(self.authority), "-addext", "basicConstraints=CA:FALSE") if name != "ca" else ()
        named = ("-addext", f"subjectAltName=IP:{address}") if address else ()
        path.write_text(run("openssl", "req", "-x509", "-subj", subject, *key, *signed, *named))
        return path

    def kubeconfig(self, name, subject):
        own, authority = (
            b64encode(each.read_bytes()).decode()
            for each in (self.certificate(name, subject), self.authority)
        )
        cluster = {"server": f"https://{ADDRESS}:6443", "certificate-authority-data": authority}
        config = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": {"client-certificate-data": own, "client-key-data": own}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
            "current-context": "lab",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def _spawn(self, name, *arguments):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen([self._programs / name, *arguments], stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
