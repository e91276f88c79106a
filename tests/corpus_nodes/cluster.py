"""Two servers from the corpus behind real sshd. Their tools print the servers' answers."""

import os
import shutil
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from corpus_nodes import server
from support import runs
from support.loopback_cluster import LoopbackCluster
from support.processes import write_script

REPLAY = Path(__file__).parents[1] / "support/stand_ins/replay.py"

_PRELUDE = """tool=${0##*/}
say() { exec cat "/run/node/answers/$1"; }
replay() { exec python3 -I -S /run/cluster/replay.py "$tool" "$@"; }
"""
_BY_COMMAND_LINE = 'say "$tool${1+ $*}"'
_BENCHMARK = f'case $1 in --help|--version) {_BY_COMMAND_LINE};; *) replay "$@";; esac'
TOOLS = {
    **dict.fromkeys(("lspci", "dmesg", "ofed_info", "ibv_devinfo", "systemctl"), _BY_COMMAND_LINE),
    "nv-fabricmanager": _BY_COMMAND_LINE,
    "systemd-detect-virt": "echo none; exit 1",
    **dict.fromkeys(("dmidecode", "ibnetdiscover", "dcgmi"), 'say "$tool"'),
    **dict.fromkeys(("ib_write_bw", "ib_read_bw", "ib_write_lat", "mpirun"), _BENCHMARK),
    "mlxconfig": f"case $1 in --version) {_BY_COMMAND_LINE};; *) say mlxconfig;; esac",
    "mlxlink": f"case $* in --version) {_BY_COMMAND_LINE};; *PCIE*) say mlxlink-pcie;; "
    '*) say "mlxlink $2";; esac',
    "nvidia-smi": 'case $1 in --query-gpu=*) replay "$@";; --query-compute-apps=*) say compute-apps;; '
    f"*) {_BY_COMMAND_LINE};; esac",
}
_BECOME_THE_SERVER = """
for path in sys opt proc/driver proc/cpuinfo proc/uptime; do mount --bind /run/node/root/$path /$path; done
mount --bind /run/cluster/hosts /etc/hosts
ip route add default dev eth0
ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0
"""


class CorpusCluster(LoopbackCluster):
    def __init__(self, folder):
        self._servers = [server.build(number) for number in (1, 2)]
        self._numbers = count(1)
        super().__init__(folder, len(self._servers))

    def boot(self):
        super().boot()
        self.hub.shell(f"mount --bind '{self.folder}/hosts' /etc/hosts")
        for node in self.nodes.values():
            node.inside.shell(_BECOME_THE_SERVER)

    def discover(self, name):
        inventory = self.folder / f"{name}.yaml"
        done = self._railcheck("discover", "node[1-2]", "--ssh-config", self.ssh_config, "-o", inventory)
        assert done.returncode == 0, done.stdout
        return inventory

    def run(self, inventory, *arguments):
        folder = self.folder / f"run-{next(self._numbers)}"
        done = self._railcheck("run", inventory, f"--report-dir={folder}", *arguments)
        return runs.Run(done.returncode, done.stdout, folder)

    @contextmanager
    def planted(self, answers, nodes=("node2",)):
        """The nodes give these answers for a while."""
        paths = {
            self[node].folder / "answers" / name: text for node in nodes for name, text in answers.items()
        }
        before = {path: path.read_text() if path.exists() else "" for path in paths}
        _write(paths)
        try:
            yield
        finally:
            _write(before)

    def _railcheck(self, *arguments):
        enter = ("nsenter", f"--target={self.hub.pid}", "--mount", "--net", f"--wd={self.folder}")
        return runs.command(*arguments, cwd=self.folder, program=(*enter, runs.RAILCHECK))

    def _write_stand_ins(self):
        (self.folder / "sys").mkdir()
        shutil.copy(REPLAY, self.folder)
        for tool, script in TOOLS.items():
            write_script(self.folder / "bin" / tool, _PRELUDE + script)
        hosts = "".join(f"{node.address} {name}\n" for name, node in self.nodes.items())
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{hosts}")
        known_hosts = self.folder / "known_hosts"
        known_hosts.write_text(known_hosts.read_text().replace("127.1.*", "node*"))
        for node, made in zip(self.nodes.values(), self._servers, strict=True):
            root = node.folder / "root"
            _write({Path(os.path.normpath(root / path)): text for path, text in made.files.items()})
            _write({node.folder / "answers" / name: text for name, text in made.answers.items()})
            for path, target in made.links.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).symlink_to(f"/{target}")
            # mpirun's first node must be able to log in to the other.
            logins = "IdentityFile /run/cluster/key\nUserKnownHostsFile /run/cluster/known_hosts\n"
            _write({node.folder / ".ssh/config": logins})


def _write(texts):
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
