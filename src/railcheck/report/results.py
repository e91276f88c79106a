"""results.json: the one description of a run, from which every report is drawn."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from railcheck.diagnose.results import Attachment, Check, Finding, Part
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.catalogue.nccl.reading import NCCL_TESTS
from railcheck.judge.records import Purpose
from railcheck.judge.subject import Subject
from railcheck.judge.switch_fault import SwitchPlace
from railcheck.measure.history import PastRun

Verdict = Literal["accepted", "rejected", "incomplete"]


class Rounds(BaseModel):
    rdma: int = 0
    nccl: int = 0
    retest: int = 0
    """RDMA rounds that localised failures."""
    nccl_retest: int = 0


class Measured(BaseModel):
    """One attempt at one benchmark."""

    suite: Literal["rdma", "flows", "nccl", "node"]
    """Between two ports, the sum of several such, a launched job, or one command on a node or GPU."""
    benchmark: str
    subjects: list[Subject]
    """Sender then receiver, or a job's nodes."""
    rail: int | None = None
    """The sender's."""
    without_rail: int | None = None
    purpose: Purpose
    run: int | None = None
    """For one that was carried over or set aside: the run that took it, by its place in `history`."""
    started: datetime | None = None
    value: float | None = None
    """None when the attempt gave no valid result."""
    unit: str
    lower_is_better: bool = False
    title: str = ""
    tolerance: str | None = None
    """Its key under `baseline_tolerance_pct`. None if its value is no speed."""
    limit: float | None = None
    missed_limit: float | None = None
    """The baseline's or the fleet's, where the value met `limit` and still failed."""
    ceiling: float | None = None
    """What the declared hardware could reach at best."""
    ok: bool
    method: str = ""
    """What measured it, where there is a choice."""
    faults: list[str] = Field(default_factory=list)
    """The causes of what was wrong, whatever the value."""
    curve: list[tuple[int, float]] = Field(default_factory=list)
    """The value by message size, where several sizes ran."""

    @property
    def deciding_limit(self) -> float | None:
        return self.missed_limit or self.limit

    @model_validator(mode="after")
    def _describe_as_shipped(self) -> "Measured":
        """The first release stored only the benchmark's name, and knew only nccl-tests."""
        if not self.title and (benchmark := BENCHMARKS.get(self.benchmark)):
            self.title, self.tolerance = benchmark.title, benchmark.tolerance
        if self.tolerance == "nccl" and self.value is not None and not self.method:
            self.method = NCCL_TESTS
        return self


class NodeSummary(BaseModel):
    name: str
    rack: str | None = None
    nvlink_domain: str | None = None
    tested: bool = True
    """False when `--nodes` or the selection left the node out."""
    rails: list[str]
    """This node's label for each rail's port."""
    software: dict[str, str] = Field(default_factory=dict)
    """Such as `kernel` and `driver`, as far as they could be read."""
    parts: list[Part] = Field(default_factory=list)
    """The chassis, each declared port, and each GPU."""
    undeclared_active_ports: list[str] = Field(default_factory=list)
    undeclared_gpus: int = 0


class LimitUsed(BaseModel):
    key: str
    value: str
    source: str
    nodes: str | None = None
    """Where it does not hold for all."""
    title: str = ""
    unit: str = ""
    applied: bool = True
    """False where nothing that it bears on was measured."""


class NodeVerdict(BaseModel):
    verdict: Literal["accepted", "rejected", "incomplete", "excluded", "not_tested"]
    reason: str


class WaiverUse(BaseModel):
    check: str
    nodes: str | None
    hca: str | None
    reason: str
    owner: str
    expires: date
    state: Literal["used", "unused", "expired"]
    checks: int


class ScopeUse(BaseModel):
    check: str
    nodes: str | None
    reason: str
    checks: int


class Exclusion(BaseModel):
    node: str
    reason: str


class LooseTerm(BaseModel):
    """A way in which the verdict says less than it would by default."""

    kind: Literal["exclusion", "waiver", "out_of_scope", "not_made", "limit", "loosened", "uplinks"]
    text: str


class Tally(BaseModel):
    measured: int
    declared: int


class Coverage(BaseModel):
    nodes: Tally
    hcas: Tally
    pairs: Tally
    checks: Tally
    """Selected, of those that the inventory defines."""
    selection: str = ""
    """The options that narrowed the run, as typed."""
    pairing: Literal["ring", "all"] = "ring"
    soak_s: int | None = None
    """Only when a soak ran."""
    collectives_by: list[str] = Field(default_factory=list)
    """The programs that measured NCCL."""
    image: str | None = None
    """That held the benchmarks. Each node's `software` has its digest."""
    dcgm_level: int | None = None
    """Only when the diagnostics ran."""


class Results(BaseModel):
    format: Literal[1] = 1
    railcheck: str
    """The version that wrote this."""
    cluster: str
    verdict: Verdict
    simulated: bool
    partial: bool
    interrupted: str | None = None
    """Why the run ended early."""
    started: datetime
    ended: datetime
    inventory_sha256: str
    resumed_from: str | None = None
    rejudged_from: str | None = None
    baseline: str | None = None
    baseline_tolerance_pct: dict[str, float | None] = Field(default_factory=dict)
    """By `rdma`, `latency` and `nccl`. None turns that comparison off."""
    evidence_sha256: str = ""
    """Of evidence/SHA256SUMS."""
    rounds: Rounds
    flow_rounds: int = 0
    """Those of whole leaves, and of many to one."""
    coverage: Coverage
    usable_nodes: str
    """A range expression of the accepted nodes that need no waiver."""
    node_verdicts: dict[str, NodeVerdict] = Field(default_factory=dict)
    scheduler_commands: list[str] = Field(default_factory=list)
    """Shell lines and their comments, for a person to run."""
    counts: dict[str, int] = Field(default_factory=dict)
    """Of the checks, by outcome."""
    resume_command: str | None = None
    """For a run that was interrupted."""
    findings: list[Finding]
    settings: dict[str, dict[str, Any]]
    """By benchmark: all that shapes its result. Results under unlike settings do not compare."""
    limits: list[LimitUsed]
    waivers: list[WaiverUse]
    out_of_scope: list[ScopeUse]
    nodes: list[NodeSummary]
    checks: list[Check]
    measurements: list[Measured]
    partial_reasons: list[str] = Field(default_factory=list)
    excluded: list[Exclusion] = Field(default_factory=list)
    """With the nodes that an earlier run declared and this inventory does not."""
    loose_terms: list[LooseTerm] = Field(default_factory=list)
    waived_findings: list[Finding] = Field(default_factory=list)
    reduced_jobs: list[Measured] = Field(default_factory=list)
    """The cluster-wide jobs as they ran on the sound nodes, where not all nodes were."""
    unselected: list[str] = Field(default_factory=list)
    """The test functions of which some or all cases were left out."""
    newer_checks: list[str] = Field(default_factory=list)
    """Test functions that a rejudged run has no evidence for, as its release lacked them."""
    history: list[PastRun] = Field(default_factory=list)
    """The runs that this one builds on, oldest first, and then this one."""
    switch_links: list[tuple[SwitchPlace, SwitchPlace]] = Field(default_factory=list)
    """The InfiniBand links between switches that were seen."""


class BundleContents(BaseModel):
    """All that goes into one RMA bundle. It is not part of results.json."""

    finding: Finding
    parts: list[Part]
    """The ports of one card, or one GPU, cable or chassis."""
    server: dict[str, str] = Field(default_factory=dict)
    """Its make, model and software, by label."""
    notes: list[str] = Field(default_factory=list)
    """For the first page: where the identity comes from, and what the vendor will ask for."""
    measurements: list[Measured]
    faulty: list[Attachment]
    healthy: list[Attachment]
    """The same commands on a healthy control, under the same titles."""
    control: str | None
    logs: list[Attachment]
    files: dict[str, bytes] = Field(default_factory=dict)
    missing: list[str]
    """What could not be read, and why."""
    reproduce: list[str]
    """Shell lines, with comments that say where to run them."""
