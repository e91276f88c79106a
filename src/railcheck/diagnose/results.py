"""Checks and findings, as results.json holds them."""

from typing import Literal

from pydantic import BaseModel, Field

from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.judge.switch_fault import SwitchFault

Outcome = Literal["passed", "failed", "not_checked", "not_applicable", "waived"]
Kind = Literal["hardware", "configuration", "setup"]
PartType = Literal["hca", "gpu", "cable", "switch", "rail", "node", "nvlink_domain"]
Certainty = Literal["confirmed", "suspected"]


class Attachment(BaseModel):
    """An exact command and its raw output, or files and their content."""

    title: str
    text: str


class Difference(BaseModel):
    """The lines that decided a finding, and those that a healthy part has in their place."""

    title: str
    faulty: list[str]
    healthy: list[str]
    control: str | None = None


class Check(BaseModel):
    id: str
    suite: str
    """`fabric`, `gpu`, `rdma`, `nccl` or `site`."""
    name: str
    """The test function's."""
    outcome: Outcome
    subjects: list[Subject]
    measured: int | float | str | None = None
    limit: int | float | str | None = None
    unit: str | None = None
    limit_source: str | None = None
    message: str = ""
    cause: str | None = None
    """As the check itself sees it. A finding may know better."""
    at: Subject | None = None
    suspected: bool = False
    out_of_scope: bool = False
    not_made: bool = False
    """Its tool does not work there, and the inventory does not ask for it."""
    left_alone: bool = False
    """Under --idle: a node that it needs was in use, or none was free to partner it."""
    carried_from: str | None = None
    """The earlier run, and its date, whose measurements the outcome rests on."""
    notes: list[str] = Field(default_factory=list)
    """Flags on a check that did not fail, such as a pass on retest with every attempt."""
    attachments: list[Attachment] = Field(default_factory=list)
    """Only on checks that failed, were waived or were not made."""
    requests: list[Request] = Field(default_factory=list, exclude=True)
    switch_faults: list[SwitchFault] = Field(default_factory=list, exclude=True)


class Part(BaseModel):
    """Something that a technician can point at. Unknown fields are None."""

    type: PartType
    node: str | None = None
    rack: str | None = None
    chassis_serial: str | None = None
    hca: str | None = None
    gpu: int | None = None
    model: str | None = None
    part_number: str | None = None
    serial: str | None = None
    firmware: str | None = None
    slot: str | None = None
    pci: str | None = None
    guid: str | None = None
    mac: str | None = None
    netdev: str | None = None
    switch: str | None = None
    switch_port: str | None = None
    cable_serial: str | None = None
    nvlink_domain: str | None = None


class Finding(BaseModel):
    cause: str
    kind: Kind
    certainty: Certainty
    title: str
    where: str
    """The parts in a few words, with node names folded into ranges."""
    parts: list[Part]
    evidence: list[str]
    """What was seen, a sentence each."""
    advice: str
    commands: list[str] = Field(default_factory=list)
    """Filled in, for a person to run. railcheck never runs them."""
    checks: list[str]
    differences: list[Difference] = Field(default_factory=list)
    bundles: list[str] = Field(default_factory=list)
    """Paths of RMA bundles, relative to the run's folder."""
    ruled_out: list[str] = Field(default_factory=list)
    """Of hardware: the settings that could have given the symptom, and were read and are sound."""
    not_ruled_out: list[str] = Field(default_factory=list)
    """And those that no node can show, or that no check applies to."""
    last_seen: str | None = None
    """The earlier run that made this very finding, if all its evidence is carried over from there."""

    @property
    def headline(self) -> str:
        return f"{self.title}: {self.where} ({self.certainty})"
