"""The inventory file, key by key."""

from datetime import date
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from railcheck.inventory import spellings
from railcheck.inventory.problems import quoted

LinkLayer = Literal["ethernet", "infiniband"]
RDMA_MTUS = (256, 512, 1024, 2048, 4096)
Distance = Literal["PIX", "PXB", "PHB", "NODE", "SYS"]
Percent = Annotated[float, Field(gt=0, le=100), BeforeValidator(spellings.percent)]
TcpPort = Annotated[int, Field(ge=1, le=65535)]
Gigabits = Annotated[PositiveFloat, BeforeValidator(spellings.gigabits)]
Bytes = Annotated[PositiveInt, BeforeValidator(spellings.byte_size)]
Arguments = Annotated[tuple[str, ...], BeforeValidator(spellings.arguments)]
NodeSet = Annotated[str, BeforeValidator(spellings.node_list)]

_ANY_LINK_SPELLING = BeforeValidator(spellings.link_layer)
_ANY_CASE = BeforeValidator(spellings.lower_case)
_ONE_OR_MORE = BeforeValidator(spellings.one_or_more)
_SEPARATED = BeforeValidator(spellings.separated)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _leave_out_empty_keys(cls, given: object) -> object:
        """`null` stays where it has a meaning of its own."""
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        return {
            key: value
            for key, value in given.items()
            if key not in fields
            or (value != "" and (value is not None or type(None) in get_args(fields[key].annotation)))
        }


class Ssh(Section):
    user: str | None = None
    port: TcpPort | None = None
    key: Path | None = None
    known_hosts: Path | None = None
    config: Path | None = None
    jump: str | None = None
    accept_new_host_keys: bool = False
    connect_timeout_s: PositiveFloat = 15


class CommandTransport(Section):
    command: Arguments = Field(min_length=1)


def _typed_toleration(toleration: dict[str, Any]) -> dict[str, Any]:
    """Kubernetes wants this one key as a number, and the others as text."""
    seconds = toleration.get("tolerationSeconds")
    if isinstance(seconds, str) and seconds.isdecimal():
        return toleration | {"tolerationSeconds": int(seconds)}
    return toleration


class Pods(Section):
    image: str
    namespace: str | None = None
    context: str | None = None
    kubeconfig: Path | None = None
    pull_secret: str | None = None
    wait_s: PositiveInt = 600


class NodePods(Pods):
    runtime_class: str | None = None
    pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    deadline_s: PositiveInt = 24 * 3600
    """After which Kubernetes ends a pod, whatever becomes of the run. A soak comes on top."""


class KubernetesTransport(Section):
    kubernetes: NodePods


class Container(Section):
    runtime: Annotated[Literal["docker", "podman", "apptainer", "enroot"], _ANY_CASE]
    image: Annotated[str, Field(pattern=r"^[^-\s]")]
    args: Arguments = ()
    sudo: bool = False
    pull: bool = False


class Pcie(Section):
    gen: int = Field(ge=1, le=6)
    width: Annotated[Literal[1, 2, 4, 8, 16, 32], BeforeValidator(spellings.lanes)] = 16


class Hca(Section):
    hca: str
    port: PositiveInt = 1
    netdev: str | None = None
    link_layer: Annotated[LinkLayer, _ANY_LINK_SPELLING] | None = None
    rate_gbps: Gigabits | None = None
    pcie: Pcie | None = None
    cpus: Annotated[str, BeforeValidator(spellings.cpu_list)] | None = None
    """That its benchmarks run on. Without it, those that the kernel calls local to the HCA."""


class OtherHca(Hca):
    bandwidth: bool = False
    """Also hold a write between nodes to `limits.rdma_line_rate_pct`."""


class Rail(Hca):
    gpu: Annotated[tuple[NonNegativeInt, ...], _SEPARATED] = ()
    subnet: Annotated[IPv4Network | IPv6Network, BeforeValidator(spellings.subnet)] | None = None
    pkey: Annotated[int, Field(ge=1, le=0xFFFF), BeforeValidator(spellings.partition_key)] | None = None
    gpu_pcie: Pcie | None = None
    card: str | None = None
    """Rails with the same label share one PCIe link. A run also finds this out from the nodes."""


class Fabric(Section):
    link_layer: Annotated[LinkLayer, _ANY_LINK_SPELLING]
    rate_gbps: Gigabits
    mtu: int = Field(ge=256, le=65535)
    traffic_class: Annotated[int, Field(ge=0, le=255), BeforeValidator(spellings.hex_or_decimal)] | None = (
        None
    )
    service_level: int | None = Field(default=None, ge=0, le=15)
    """InfiniBand's. On RoCE it is the VLAN priority, which counts where ports trust PCP."""
    pcie: Pcie | None = None
    """The slowest link from every rail's HCA to the CPU. The profile gives a default."""
    gpu_pcie: Pcie | None = None
    """The slowest between it and its GPU, where that is another."""
    oversubscription: float = Field(default=1, ge=1)
    uplinks: int | None = Field(default=None, ge=1, le=128)
    """From each leaf of the rails to the spines."""
    load_balancing: Annotated[Literal["hashed", "adaptive"], _ANY_CASE] | None = None
    rail_optimised: bool = Field(
        default=False, validation_alias=AliasChoices("rail_optimised", "rail_optimized")
    )
    rails: tuple[Rail, ...] = ()
    other_hcas: tuple[OtherHca, ...] = ()

    @property
    def is_hashed(self) -> bool:
        """Each queue pair keeps to one uplink, whatever else that carries."""
        return self.load_balancing == "hashed" if self.load_balancing else self.link_layer == "ethernet"

    @field_validator("service_level")
    @classmethod
    def _fit_the_link_layer(cls, level: int | None, info: ValidationInfo) -> int | None:
        if level is not None and level > 7 and info.data.get("link_layer") == "ethernet":
            raise ValueError(f"{level} is no Ethernet priority. Write 0 to 7.")
        return level


class OwnFabric(Section):
    """The keys of `fabric` that describe a node's ports. The others hold for the whole cluster."""

    link_layer: Annotated[LinkLayer, _ANY_LINK_SPELLING] = "ethernet"
    rate_gbps: Gigabits = 1
    mtu: int = Field(default=256, ge=256, le=65535)
    """These three defaults are never used, as only the keys that are given count."""
    pcie: Pcie | None = None
    gpu_pcie: Pcie | None = None
    rails: tuple[Rail, ...] = ()
    other_hcas: tuple[OtherHca, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _refuse_shared_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key in Fabric.model_fields and key not in cls.model_fields:
                raise ValueError(f"{key} holds for the whole cluster. Give it under the top-level fabric.")
        return given


class Names(Section):
    """What one node calls a rail's HCA and interface."""

    hca: str | None = None
    netdev: str | None = None


class Qos(Section):
    trust: Annotated[Literal["dscp", "pcp"], _ANY_CASE] | None = None
    pfc: Annotated[tuple[Annotated[int, Field(ge=0, le=7)], ...], _SEPARATED] | None = None
    """The lossless priorities."""


class Expect(Section):
    """A version left out must be the same on all nodes."""

    gpus: NonNegativeInt = 0
    gpu_model: str | None = None
    nvswitch: bool = False
    fabric_manager: bool | None = None
    """Follows `nvswitch` unless given."""
    nvlinks: NonNegativeInt | None = None
    nvlink_gbs: PositiveFloat | None = None
    """One GPU's NVLink rate in one direction, GB/s."""
    nvls: bool = True
    nvlink_domain_nodes: PositiveInt | None = None
    """How many a whole NVLink domain has. With it, the nodes of a rack form one."""
    imex: Annotated[Literal["always", "per_job"], _ANY_CASE] = "always"
    gpudirect: bool = True
    gpu_hca_distance: Annotated[Distance, BeforeValidator(spellings.upper_case)] | None = None
    kernel: str | None = None
    ofed: str | None = None
    driver: str | None = None
    cuda: str | None = None
    nccl: str | None = None
    perftest: str | None = None
    mpi: str | None = None
    vbios: str | None = None
    hca_firmware: dict[str, str] = Field(default_factory=dict)
    """By board id."""
    modules: Annotated[tuple[str, ...], _SEPARATED] = ()
    """Kernel modules beyond those that RDMA and the GPUs always need."""
    qos: Qos | None = None
    xid_window_hours: PositiveFloat = 24
    power_limit_w: PositiveFloat | None = None
    """Of each GPU. Without it, the GPU's own default."""
    cpu_model: str | None = None
    cpus: PositiveInt | None = None
    """Logical ones."""
    memory_gib: PositiveFloat | None = None
    dimms: PositiveInt | None = None
    nvmes: NonNegativeInt | None = None
    bios: str | None = None
    clock_sync: bool = False
    """Without it, the clock is judged only where a tool of the node tells."""


class Tolerance(Section):
    rdma: Percent | None = 5
    nccl: Percent | None = 10
    gpu: Percent | None = 10
    node: Percent | None = 10
    """Of a site's benchmarks on one node or GPU."""
    latency: Annotated[PositiveFloat, BeforeValidator(spellings.percent)] | None = 20


class Limits(Section):
    """None turns a limit off."""

    rdma_line_rate_pct: Percent | None = 90
    rdma_write_latency_us: PositiveFloat | None = 5
    leaf_load_pct: Percent | None = 92
    """Of what the leaf's ports reach in pairs, as far as its uplinks are designed to carry that."""
    incast_pct: Percent | None = 90
    nccl_node_busbw: PositiveFloat | None = None
    nccl_domain_busbw: PositiveFloat | None = None
    nccl_fabric_pct: Percent | None = 80
    nccl_fabric_busbw: PositiveFloat | None = None
    nccl_alltoall_pct: Percent | None = 60
    mpi_line_rate_pct: Percent | None = 80
    effective_ber: PositiveFloat | None = 1e-12
    symbol_ber: PositiveFloat | None = 1e-13
    raw_ber: PositiveFloat | None = 1e-5
    optics_spread_db: PositiveFloat | None = 2
    pcie_correctable_errors: NonNegativeInt | None = 100
    retransmissions: NonNegativeInt | None = 100
    """Per port and counter, during the run. Link errors and link-downs are allowed none."""
    gpu_host_copy_pct: Percent | None = 85
    gpu_hbm_pct: Percent | None = 85
    gpu_bf16_pct: Percent | None = 85
    """These three are of what a healthy GPU of the model reaches."""
    gpu_soak_pct: Percent | None = 90
    """Of the soak's first interval."""
    gpu_corrected_ecc: NonNegativeInt | None = 100
    """During one load."""
    gpu_corrected_ecc_total: NonNegativeInt | None = 10_000
    """Since the driver was loaded."""
    gpu_idle_temperature_c: PositiveFloat | None = 75
    gpu_load_temperature_c: PositiveFloat | None = 90
    clock_offset_ms: PositiveFloat | None = 100
    evidence_age_days: PositiveFloat | None = 30
    """A resumed run measures again what is older."""
    fleet_tolerance_pct: Tolerance | None = Tolerance()
    baseline_tolerance_pct: Tolerance | None = Tolerance()


class Rdma(Section):
    size_bytes: Bytes = 1024 * 1024
    duration_s: PositiveInt = 10
    queue_pairs: int = Field(default=4, ge=1, le=16384)
    hashed_queue_pairs: int = Field(default=16, ge=1, le=16384)
    """The fewest for a transfer that leaves its leaf on a hashed fabric."""
    latency_iterations: int = Field(default=10000, ge=5)
    bidirectional: bool = False
    sweep: bool = False
    sweep_queue_pairs: int = Field(default=20, ge=1, le=16384)
    sweep_iterations: int = Field(default=1000, ge=5)
    cross_rail: bool = False
    incast: bool = False
    first_tcp_port: TcpPort = 18515


class GpuLoad(Section):
    nodes_at_once: PositiveInt | None = None
    """That burn their GPUs. None is all."""
    cublas: bool = True
    """Otherwise railcheck's own kernel is used even where cuBLAS is found."""
    library_path: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    required: bool = False
    """A node whose driver lacks what the loads need makes the run incomplete."""


class Slurm(Section):
    partition: str | None = None
    account: str | None = None
    reservation: str | None = None
    job_id: PositiveInt | None = None
    mpi: str = "pmix"
    gres: bool = True
    """Ask for the GPUs. Off where Slurm does not manage them."""
    wait_s: PositiveInt = 120


class Kubernetes(Pods):
    networks: Annotated[tuple[str, ...], _SEPARATED] = ()
    resources: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[Annotated[dict[str, Any], AfterValidator(_typed_toleration)], ...] = ()


class Nccl(Section):
    launcher: Annotated[Literal["mpirun", "slurm", "kubernetes", "direct"], _ANY_CASE] = "mpirun"
    bin_dir: str | None = None
    suffix: str = ""
    env: dict[str, str] = Field(default_factory=dict)
    mpi_home: str | None = None
    library_path: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    interface: str | None = None
    """The interface or CIDR range that carries MPI's own traffic."""
    launcher_args: Arguments = ()
    login_node: str | None = None
    """Where `srun` or `kubectl` runs, reached like a node. Default: the controller."""
    max_bytes: Bytes | None = None
    timeout_s: PositiveInt = 600
    osu_bw: str | None = None
    """The path of `osu_bw`, which turns the MPI checks on."""
    slurm: Slurm = Slurm()
    kubernetes: Kubernetes | None = None

    @property
    def ranks_run_on_hosts(self) -> bool:
        """Otherwise they run in pods, whose devices and limits are their own and whose nodes go unread."""
        return self.launcher != "kubernetes"

    @property
    def pods_name_their_hcas(self) -> bool:
        """With SR-IOV each pod gets virtual functions, whose names are neither the host's nor its peers'."""
        has_networks = bool(self.kubernetes and self.kubernetes.networks)
        return not self.ranks_run_on_hosts and (has_networks or "NCCL_IB_HCA" in self.env)


class NodeEntry(Section):
    name: str
    address: str | None = None
    user: str | None = None
    port: TcpPort | None = None
    rack: str | None = None
    nvlink_domain: str | None = None
    rails: dict[str, Names] = Field(default_factory=dict)
    """By the HCA's name under `fabric`."""
    profile: Annotated[str, _ANY_CASE] | None = None
    fabric: OwnFabric | None = None
    expect: Expect | None = None
    limits: Limits | None = None
    """The keys given under these three replace the cluster's."""


class Waiver(Section):
    check: str
    nodes: NodeSet | None = None
    hca: str | None = None
    reason: str
    owner: str
    expires: Annotated[date, BeforeValidator(spellings.iso_date)]


class OutOfScope(Section):
    check: str
    nodes: NodeSet | None = None
    reason: str


class Excluded(Section):
    nodes: NodeSet
    reason: str


class Document(Section):
    version: Annotated[Literal[1], BeforeValidator(spellings.format_version)]
    cluster: str
    profile: Annotated[str, _ANY_CASE] | None = None
    transport: Literal["ssh", "local", "simulator"] | CommandTransport | KubernetesTransport = "ssh"
    container: Container | None = None
    virtual_machines: bool = False
    ssh: Ssh = Ssh()
    path: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    fabric: Fabric
    nodes: Annotated[
        tuple[Annotated[NodeEntry, BeforeValidator(spellings.node_entry)], ...], _ONE_OR_MORE
    ] = Field(min_length=1)
    cabling: Path | None = None
    cabling_encoding: Annotated[str, AfterValidator(spellings.encoding)] | None = None
    expect: Expect = Expect()
    limits: Limits = Limits()
    gpu: GpuLoad = GpuLoad()
    rdma: Rdma = Rdma()
    nccl: Nccl = Nccl()
    dcgm_level: int | None = Field(default=None, ge=1, le=4)
    waivers: tuple[Waiver, ...] = ()
    out_of_scope: tuple[OutOfScope, ...] = ()
    excluded: tuple[Excluded, ...] = ()
    site_checks: Annotated[tuple[Path, ...], _ONE_OR_MORE] = ()

    @property
    def node_pods(self) -> NodePods | None:
        return self.transport.kubernetes if isinstance(self.transport, KubernetesTransport) else None

    @property
    def image(self) -> str | None:
        """That holds the benchmarks, where the hosts do not."""
        holder = self.container or self.node_pods
        return holder.image if holder else None

    @field_validator("transport", mode="before")
    @classmethod
    def _choose_transport(cls, given: object) -> object:
        """Left to the union, one mistake would get a complaint from each of its members."""
        if isinstance(given, KubernetesTransport) or (isinstance(given, dict) and "kubernetes" in given):
            return KubernetesTransport.model_validate(given)
        if isinstance(given, dict | CommandTransport):
            return CommandTransport.model_validate(given)
        name = spellings.lower_case(given)
        if name not in ("ssh", "local", "simulator"):
            raise ValueError(
                f"{quoted(str(given))} is not a transport. Write ssh, local, simulator, "
                "{command: [...]} or {kubernetes: {image: ...}}."
            )
        return name
