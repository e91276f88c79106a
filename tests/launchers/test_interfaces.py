"""The interface that a job is given, from what `ip` shows on its nodes."""

import json

import pytest

from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import Launched
from railcheck.measure.launchers.interfaces import OnOneNetwork
from railcheck.remote.protocol import Output, Reply

PAIR = Job(("node1", "node2"), ("all_reduce_perf",))
DOCKER, BMC, BOND = "docker0 172.17.0.1/16", "usb0 169.254.3.1/24", "bond0 10.0.0.N/24"


class Site:
    """Each node has the interfaces given, with its number for N. Also the launcher, which keeps the job."""

    def __init__(self, *interfaces, login="", default="", conf="", second=None):
        self.interfaces = {"node1": interfaces, "node2": second or interfaces}
        self.login, self.default, self.conf = login, default, conf

    def exchange(self, batches):
        return {node: self.reply(node, batch) for node, batch in batches.items()}

    def reply(self, node, batch):
        listing = [entry(*each.replace("N", node[-1]).split()) for each in self.interfaces[node]]
        texts = {
            "addresses": json.dumps(listing),
            "routes": json.dumps([{"dst": "default", "dev": self.default}] if self.default else []),
            "login": self.login and f"10.9.9.9 50022 {self.login.replace('N', node[-1])} 22\n",
        }
        outputs = {key: Output((), 0 if texts.get(key) else 1, texts.get(key, "")) for key in batch.run}
        return Reply({"/etc/nccl.conf": self.conf}, outputs=outputs)

    def run(self, jobs):
        (self.job,) = jobs
        return [Launched()]

    def placed(self, inventory, job=PAIR):
        OnOneNetwork(self, inventory, self).run([job])
        return self.job


def entry(name, address, carrier="LOWER_UP"):
    local, prefix = address.split("/")
    addresses = [{"family": "inet", "local": local, "prefixlen": int(prefix)}]
    kind = {"linkinfo": {"info_kind": "bridge"}} if name.startswith(("docker", "cni", "br")) else {}
    return {"ifname": name, "flags": ["UP", carrier], "addr_info": addresses, **kind}


@pytest.mark.parametrize(
    ("site", "mpi", "nccl"),
    [
        (Site(BOND, DOCKER), "10.0.0.0/24", None),
        (Site(BMC, BOND, DOCKER), "10.0.0.0/24", "=bond0"),
        (Site("usb0 169.254.N.1/16", BOND), "10.0.0.0/24", "=bond0"),
        (Site("usb0 192.168.7.2/24", BOND), "10.0.0.0/24", "=bond0"),
        (Site("cni0 10.244.N.1/24", BOND), "10.0.0.0/24", "=bond0"),
        (Site("eno1 10.7.0.N/24 -", BOND), "10.0.0.0/24", "=bond0"),
        (Site(BMC, "ib0 10.1.0.N/16", BOND, login="10.0.0.N"), "10.0.0.0/24", None),
        (Site("eth2 10.1.0.N/16", BOND, default="bond0"), "10.0.0.0/24", None),
        (Site("br0 10.0.0.N/24", DOCKER, login="10.0.0.N"), "10.0.0.0/24", None),
        (Site("eth0 10.0.2.15/24", BOND, login="10.0.2.15", default="eth0"), "10.0.0.0/24", "=bond0"),
        (Site("ens5 10.0.0.N/32", DOCKER), "ens5", None),
        (Site(BOND, second=["eno1 10.0.1.N/24"]), "10.0.0.0/24,10.0.1.0/24", None),
        (Site(BMC, BOND, conf="NCCL_SOCKET_IFNAME=bond"), "10.0.0.0/24", None),
        (Site(BMC, BOND, conf="#NCCL_SOCKET_IFNAME=bond"), "10.0.0.0/24", "=bond0"),
        (Site(DOCKER), None, None),
    ],
)
def test_the_choice(make_inventory, site, mpi, nccl):
    job = site.placed(make_inventory())
    assert (job.interface, job.env.get("NCCL_SOCKET_IFNAME")) == (mpi, nccl)


def test_the_inventorys_address_comes_first(make_inventory):
    nodes = [{"name": f"node{number}", "address": f"10.5.0.{number}"} for number in (1, 2)]
    site = Site(BOND, "eno2 10.5.0.N/16", default="bond0")
    assert site.placed(make_inventory(nodes=nodes)).interface == "10.5.0.0/16"


def test_nccl_follows_the_interface_that_the_site_gave_mpi(make_inventory):
    job = Site(BMC, BOND, "eno2 10.5.0.N/16").placed(make_inventory({"interface": "10.5.0.0/16"}))
    assert job.env == {"NCCL_SOCKET_IFNAME": "=eno2"}


def test_each_node_gets_its_own_name(make_inventory):
    job = Site(BMC, BOND, second=[BMC, "eno1 10.0.0.N/24"]).placed(make_inventory())
    assert [job.node_env[node]["NCCL_SOCKET_IFNAME"] for node in PAIR.nodes] == ["=bond0", "=eno1"]


@pytest.mark.parametrize(
    ("args", "env"),
    [(["--mca", "btl_tcp_if_exclude", "docker0"], {}), ([], {"OMPI_MCA_btl_tcp_if_include": "eno1"})],
)
def test_the_sites_own_settings_stand(make_inventory, args, env):
    job = Job(PAIR.nodes, PAIR.argv, env=env | {"NCCL_SOCKET_IFNAME": "eno"})
    assert Site(BMC, BOND).placed(make_inventory({"launcher_args": args}), job) == job


@pytest.mark.parametrize(("networks", "interface"), [([], None), (["rail0"], "eth0")])
def test_pods_keep_mpi_off_their_rails(make_inventory, networks, interface):
    nccl = {"launcher": "kubernetes", "kubernetes": {"image": "i", "networks": networks}}
    assert Site().placed(make_inventory(nccl)).interface == interface
