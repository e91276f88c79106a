"""A cluster on this machine: real OpenSSH in front of stand-ins for InfiniBand hardware and its tools.

Each node has its own network, mounts and processes, so its ports, its lock and whatever a run leaves behind
are its own. The nodes have 127.x addresses on a private bridge, which only `LoopbackCluster.hub` can reach.
"""

import os
import shutil
import signal
import subprocess
import uuid
from collections import Counter
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import yaml

from railcheck.inventory.load import load
from support import namespaces
from support.machine import require, wait_until
from support.processes import write_script
from support.sshd import SSHD, make_key, public_key
from support.stand_ins import recorded_node

PERFTEST_SOURCE = Path(recorded_node.__file__).with_name("perftest.c")
HUNG_DRIVER_SOURCE = PERFTEST_SOURCE.with_name("hung_driver.c")
TOOLS = "/run/cluster/bin"
PATIENCE_S = 240
BYSTANDER_PORT = 20000
USERS = """admin:*:0:0::/run/node:/bin/sh
ops:*:1000:1000::/run/node:/bin/sh
sshd:*:100:65534::/run/sshd:/bin/false
"""
# One key exchange for every client, so that their timings compare.
SSHD_CONFIG = f"""KexAlgorithms curve25519-sha256@libssh.org
HostKey /run/node/host_key
AuthorizedKeysFile /run/node/authorized_keys
SetEnv PATH=/run/node/bin:{TOOLS}:/usr/bin:/bin
AuthenticationMethods publickey
StrictModes no
PidFile none
"""
BOOT = """
hostname {name}
mount -t tmpfs tmpfs /run; mkdir /run/sshd /run/node /run/cluster
mount --bind '{folder}' /run/node; mount --bind '{folder}/..' /run/cluster
mount --bind /run/cluster/sys /sys; mount --bind /run/cluster/passwd /etc/passwd
mount --bind /run/node/boot_id /proc/sys/kernel/random/boot_id
"""


def join_bridge(interface, address):
    """Shell code that lets 127.x addresses cross a wire."""
    return f"""
    echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
    ip link set lo up; ip address del 127.0.0.1/8 dev lo; ip address add 127.0.0.1/32 dev lo
    ip address add {address}/16 dev {interface} scope link; ip link set {interface} up
    """


class LoopbackNode:
    def __init__(self, cluster, name, address):
        self.name, self.address = name, address
        self.folder = cluster.folder / name
        self._hub = cluster.hub
        self._wire = f"to-{name}"
        self.inside = None
        (self.folder / "bin").mkdir(parents=True)
        shutil.copy(cluster.folder / "host_key", self.folder)
        shutil.copy(cluster.folder / "key.pub", self.folder / "authorized_keys")
        (self.folder / "sshd_config").write_text(SSHD_CONFIG)
        (self.folder / "started").touch()
        (self.folder / "started").chmod(0o666)

    def configure_sshd(self, line):
        with (self.folder / "sshd_config").open("a") as config:
            print(line, file=config)

    def set_profile(self, script):
        write_script(self.folder / "profile", f'{script}\nexec /bin/sh -c "$SSH_ORIGINAL_COMMAND"')
        self.configure_sshd("ForceCommand exec /run/node/profile")

    def replace_tool(self, name, script):
        write_script(self.folder / "bin" / name, script)

    def boot(self):
        (self.folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        log = self.folder / "sshd.log"
        log.write_text("")
        self.inside = namespaces.Namespaces("--uts", "--pid", "--fork", "--mount-proc")
        # The last boot's interface can outlive it, and the others' ARP caches remember its MAC address.
        mac = "02:00:" + ip_address(self.address).packed.hex(":")
        peer = f"peer name eth0 address {mac} netns {self.inside.pid}"
        self._hub.shell(f"ip link delete {self._wire} 2>/dev/null || true")
        self._hub.shell(f"ip link add {self._wire} up master bridge0 type veth {peer}")
        self.inside.shell(BOOT.format(name=self.name, folder=self.folder) + join_bridge("eth0", self.address))
        self.inside.shell(f"{SSHD} -4 -D -f /run/node/sshd_config -E /run/node/sshd.log &")
        wait_until(lambda: "Server listening" in log.read_text(), PATIENCE_S)
        self.start_bystander(BYSTANDER_PORT)

    def start_bystander(self, port):
        """Someone else's perftest server, which a run must neither end nor use."""
        self.inside.shell(f"{TOOLS}/ib_write_bw -p {port} &")
        listeners = Path(f"/proc/{self.inside.pid}/net/tcp")
        wait_until(lambda: f":{port:04X} " in listeners.read_text(), PATIENCE_S)
        self.bystanders = self.tools_running()

    def tools_running(self):
        # sshd notices a lost peer in its own time.
        return {pid: name for pid, name in self.inside.processes().items() if not name.startswith("sshd")}

    def power_off(self):
        if self.inside:
            self.inside.close()
            self.inside = None

    def unplug(self):
        self._hub.shell(f"ip link set {self._wire} nomaster")

    def freeze(self):
        self._signal_logins(signal.SIGSTOP)

    def thaw(self):
        self._signal_logins(signal.SIGCONT)

    def _signal_logins(self, number):
        for pid, name in self.inside.processes().items():
            if name != "sh":  # The first process must stay awake to power the node off.
                os.kill(pid, number)


class LoopbackCluster:
    """Nodes `node1`, `node2`, ..., which are off until `boot`. `document` is their inventory."""

    def __init__(self, folder: Path, nodes: int, rails: int = 1, seconds: int = 1, gpus: int = 0) -> None:
        require(SSHD, "sshd is not installed (package openssh-server)")
        require(shutil.which("cc"), "the stand-in for perftest needs a C compiler")
        require(shutil.which("python3", path=os.defpath), f"the nodes need python3 in {os.defpath}")
        require(namespaces.possible(), "the loopback cluster needs root, iproute2 and Linux namespaces")
        self.folder = folder
        (self.folder / "bin").mkdir(parents=True)
        self.folder.chmod(0o755)
        self._write_logins()
        self.hub = namespaces.Namespaces()
        self.hub.shell("ip link add bridge0 type bridge" + join_bridge("bridge0", "127.1.0.1"))
        self.nodes = {}
        for number in range(1, nodes + 1):
            self.add_host(f"node{number}")
        self.document = {
            "version": 1,
            "cluster": "loopback",
            "ssh": {"config": str(self.ssh_config)},
            "fabric": {
                "link_layer": "infiniband",
                "rate_gbps": 400,
                "mtu": 4096,
                "rails": [{"hca": f"mlx5_{rail}"} for rail in range(rails)],
            },
            "rdma": {"duration_s": seconds},
            "nodes": [{"name": node.name, "address": node.address} for node in self.nodes.values()],
        }
        if gpus:
            self._add_gpus(gpus)
        self._write_stand_ins()

    def __getitem__(self, name):
        return self.nodes[name]

    def add_host(self, name):
        """One that the inventory does not list, unless the constructor adds it."""
        high, low = divmod(len(self.nodes), 250)
        self.nodes[name] = LoopbackNode(self, name, f"127.1.{high + 1}.{low + 1}")
        return self.nodes[name]

    def boot(self):
        for node in self.nodes.values():
            node.boot()

    def write_inventory(self) -> Path:
        (self.folder / "inventory.yaml").write_text(yaml.safe_dump(self.document))
        return self.folder / "inventory.yaml"

    def hold(self, tool):
        """Keep this benchmark from finishing, until `release`."""
        (self.folder / f"hold-{tool}").touch()

    def release(self, tool):
        (self.folder / f"hold-{tool}").unlink()

    def started(self):
        """How many benchmarks of each tool have begun so far."""
        logs = ((node.folder / "started").read_text() for node in self.nodes.values())
        return Counter(tool for log in logs for tool in log.split())

    def expect_left_as_found(self):
        """Within 30 s, each node that is on has the processes that it had before the run, and no others."""
        running = [node for node in self.nodes.values() if node.inside]
        with suppress(AssertionError):
            wait_until(lambda: all(node.tools_running() == node.bystanders for node in running), 30)
        assert [node.tools_running() for node in running] == [node.bystanders for node in running]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.power_off()
        self.hub.close()

    def _write_logins(self):
        key, host_key = make_key(self.folder / "key"), make_key(self.folder / "host_key")
        (self.folder / "passwd").write_text(USERS)
        (self.folder / "known_hosts").write_text(f"127.1.* {public_key(host_key)}\n")
        self.ssh_config = self.folder / "ssh_config"
        self.ssh_config.write_text(
            f"User admin\nIdentityFile {key}\nIdentitiesOnly yes\nBatchMode yes\n"
            f"UserKnownHostsFile {self.folder / 'known_hosts'}\n"
        )

    def _add_gpus(self, gpus):
        self.document |= {"expect": {"gpus": gpus}, "nccl": {"launcher": "direct"}}
        self.document["limits"] = {"nccl_node_busbw": 10, "nccl_fabric_busbw": 10}
        self.document["fabric"]["rails"][0]["gpu"] = 0
        driver = self.folder / "libcuda.so.1"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", driver, HUNG_DRIVER_SOURCE], check=True)
        for name in "libnvidia-ml.so.1", "libnccl.so.2":
            (self.folder / name).symlink_to(driver.name)
        for node in self.nodes.values():
            node.set_profile("export LD_LIBRARY_PATH=/run/cluster")

    def _write_stand_ins(self):
        tools = self.folder / "bin"
        subprocess.run(["cc", "-o", tools / "ib_write_bw", PERFTEST_SOURCE], check=True)
        for name in "ib_read_bw", "ib_write_lat":
            (tools / name).symlink_to("ib_write_bw")
        recorded_node.lay_out(load(self.write_inventory()), self.folder)
