"""Open MPI's mpirun. Version 5 translates the spellings of version 4, so these serve both."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePosixPath

LIBRARY_PATH = "LD_LIBRARY_PATH"
THIS_HOST = "localhost"

ON_TCP = {"pml": "ob1", "btl": "self,vader,tcp", "coll_hcoll_enable": "0"}
"""nccl-tests needs MPI only to start, so a broken UCX or HCOLL must not fail it. NCCL is not affected."""

_HPCX_PARTS = ("ucx", "ucc", "hcoll", "sharp")
_MCA_FLAGS = ("--mca", "-mca", "--gmca", "--prtemca")
# The folders arrive as an argument, so the shell never reads them as code.
_PREPEND_LIBRARIES = 'export LD_LIBRARY_PATH="$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; shift; exec "$@"'
_ALLOW_OPEN_FILES = (
    '[ "$(ulimit -Sn)" -ge "$1" ] || ulimit -Sn "$1" || '
    '{ echo "railcheck: mpirun needs $1 open files; raise the hard limit of $(ulimit -Hn)" >&2; exit 1; }; '
    'shift; exec "$@"'
)
_MANY_HOSTS = 32
_FILES_BESIDE_HOSTS = 128


@dataclass(frozen=True, slots=True)
class Host:
    address: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Values for this host alone."""


@dataclass(frozen=True, slots=True)
class Install:
    """Where the site keeps MPI and the libraries that the program needs."""

    home: str | None = None
    library_path: tuple[str, ...] = ()

    @property
    def mpirun(self) -> str:
        # An absolute path acts as --prefix, by which the other nodes find their daemon.
        return str(PurePosixPath(self.home, "bin/mpirun")) if self.home else "mpirun"

    @property
    def libraries(self) -> tuple[str, ...]:
        if not self.home:
            return self.library_path
        home = PurePosixPath(self.home)
        parts = [home, *(home.parent / part for part in _HPCX_PARTS if self._is_hpcx)]
        return (*self.library_path, *(str(part / "lib") for part in parts))

    @property
    def env(self) -> dict[str, str]:
        # HPC-X is unpacked anywhere, and finds its own files only through this.
        return {"OPAL_PREFIX": self.home} if self.home and self._is_hpcx else {}

    @property
    def _is_hpcx(self) -> bool:
        return bool(re.fullmatch(r"ompi\d*", PurePosixPath(self.home or "").name))

    def wrap(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
        """`argv` under `env`, with the libraries ahead of those that the login already has."""
        command = with_env(argv, {**self.env, **env})
        if not self.libraries:
            return command
        return ("sh", "-c", _PREPEND_LIBRARIES, "sh", ":".join(self.libraries), *command)


def with_env(argv: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
    return ("env", *(f"{name}={value}" for name, value in env.items()), *argv) if env else tuple(argv)


def transport_settings(*, site_mpi: bool, interface: str | None) -> dict[str, str]:
    settings = {} if site_mpi else dict(ON_TCP)
    if interface:
        settings["oob_tcp_if_include"] = interface
        if not site_mpi:
            settings["btl_tcp_if_include"] = interface
    return settings


def names_interfaces(args: Sequence[str], env: Mapping[str, str]) -> bool:
    """Whether the site's own arguments or variables say which interfaces MPI may use."""
    names = [*given_settings(args), *(name for name in env if name.startswith(("OMPI_MCA_", "PRTE_MCA_")))]
    return any(name.endswith(("_if_include", "_if_exclude")) for name in names)


def is_hydra(text: str) -> bool:
    """MPICH and Intel MPI have an mpirun too, which refuses our first option."""
    return "unrecognized argument allow-run-as-root" in text


def too_few_files(text: str) -> str | None:
    found = re.search(r"^railcheck: (mpirun needs \d+ open files.*)", text, re.MULTILINE)
    return found[1] if found else None


def settings_env(settings: Mapping[str, str]) -> dict[str, str]:
    """The same settings for ranks that another launcher starts."""
    return {f"OMPI_MCA_{name}": value for name, value in settings.items()}


NO_TREE = {"plm_rsh_no_tree_spawn": "1"}
"""Otherwise every node would need SSH to every other."""


def ssh_settings(options: Sequence[str]) -> dict[str, str]:
    return {
        "plm_rsh_args": " ".join(options),
        **NO_TREE,
        # Otherwise gpu01.mgmt.example is cut to gpu01, which may be another network or none.
        "orte_keep_fqdn_hostnames": "1",
    }


NO_SSH = {"plm_rsh_agent": "false"}
"""For one node. mpirun refuses to start where it finds no SSH client, even when it needs none."""


def ssh_options(
    *, user: str | None, port: int | None, accept_new_host_keys: bool, connect_timeout_s: float
) -> tuple[str, ...]:
    return (
        *("-o", "BatchMode=yes"),
        *("-o", f"StrictHostKeyChecking={'accept-new' if accept_new_host_keys else 'yes'}"),
        *("-o", f"ConnectTimeout={math.ceil(connect_timeout_s)}"),
        *(("-p", str(port)) if port else ()),
        *(("-l", user) if user else ()),
    )


def ssh_probe_argv(address: str, options: Sequence[str]) -> tuple[str, ...]:
    return ("ssh", *options, "--", address, "true")


def given_settings(args: Sequence[str]) -> dict[str, str]:
    """The MCA parameters in a site's own arguments, under their version 4 names."""
    return {
        name.replace("plm_ssh_", "plm_rsh_"): value
        for flag, name, value in zip(args, args[1:], args[2:], strict=False)
        if flag in _MCA_FLAGS
    }


def _with_open_files(hosts: int) -> list[str]:
    """mpirun keeps a socket for each host, and hangs without a word when it runs out."""
    if hosts < _MANY_HOSTS:
        return []
    return ["sh", "-c", _ALLOW_OPEN_FILES, "sh", str(hosts + _FILES_BESIDE_HOSTS)]


def argv(
    program: Sequence[str],
    hosts: Sequence[Host] | int,
    *,
    processes_per_host: int,
    env: Mapping[str, str],
    settings: Mapping[str, str],
    timeout_s: float,
    install: Install,
    inherit: Sequence[str] = (),
    extra_args: Sequence[str] = (),
) -> tuple[str, ...]:
    """`hosts` is a count where a default hostfile names them. `inherit` names variables of the login."""
    words = _with_open_files(hosts if isinstance(hosts, int) else len(hosts))
    words += [install.mpirun, "--allow-run-as-root", "--bind-to", "none", "--map-by", "slot"]
    words += ["--timeout", str(math.ceil(timeout_s))]
    # mpirun refuses a parameter that is given twice, so the site's value replaces ours.
    given = given_settings(extra_args)
    for name, value in settings.items():
        if name not in given:
            words += ["--mca", name, value]
    words += extra_args

    inherited = dict.fromkeys([*inherit, *install.env, *([LIBRARY_PATH] if install.libraries else [])])
    exported = [*(name for name in inherited if name not in env), *(f"{k}={v}" for k, v in env.items())]
    exports = [word for item in exported for word in ("-x", item)]
    if isinstance(hosts, int):
        return install.wrap([*words, "-np", str(hosts * processes_per_host), *exports, *program], {})

    # One application context per run of like hosts. In version 4, -x holds for its own context only.
    for index, (own_env, group) in enumerate(groupby(hosts, key=lambda host: host.env)):
        slots = [f"{host.address}:{processes_per_host}" for host in group]
        words += [":"] if index else []
        words += ["-np", str(len(slots) * processes_per_host), "--host", ",".join(slots)]
        words += [*exports, *with_env(program, own_env)]
    return install.wrap(words, {})
