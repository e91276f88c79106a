"""What each field of `nvidia-smi -q` means for acceptance.

A field of `_RULES` passes with a good value, or where the GPU or driver does not have it. A bad value
is a fault. Anything else, such as an error or a word that we have not met, leaves its concern unread.

The other fields, and any that a later driver adds, decide nothing here:

| Fields                                                     | Why                                       |
|------------------------------------------------------------|-------------------------------------------|
| Names, serial numbers, versions, Platform Info, FB memory  | Identity, held against the inventory      |
| Fabric State and Status                                    | Judged together, where there is NVSwitch  |
| PCIe generation and width, clocks, performance state       | They drop when idle, so load decides      |
| Idle, SW Power Cap, Sync Boost, the clock settings         | Normal reasons for a lower clock          |
| Clocks Event Reasons Counters, PCIe replays                | Totals, of which a healthy GPU has some   |
| Rows remapped and pages retired                            | The memory has dealt with them            |
| Temperature, power limit, corrected ECC errors             | Numbers, held against limits              |
| Fan, voltage                                               | The GPU's own limits show as a slowdown   |
| Utilisation, memory in use, Processes                      | They make a node busy, not faulty         |
| Persistence, accounting, display, addressing, C2C, sparse, | The site's choice: CUDA, NVLink and RDMA  |
| virtualisation and encryption modes, power profiles, EGM   | work either way, or the benchmarks tell   |
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from railcheck.tools import nvidia_smi_text as smi

Concern = Literal["reset", "inforom", "rows", "ecc", "slowdown", "fabric", "mig", "compute", "model", "vbios"]

CLOCK_REASONS = "Clocks (?:Event|Throttle) Reasons"
ECC_MODE = "E(?:CC|cc) Mode"
_ANY = ".+"


@dataclass(frozen=True, slots=True)
class _Rule:
    concern: Concern
    section: str
    key: str
    good: str
    bad: str
    """Both are patterns."""
    complaint: str = "{key} is {value}"


# fmt: off
_RULES = (
    #     Concern     Section             Field                          Good          Bad
    _Rule("reset",    "",                 "GPU Recovery Action",         "None",       _ANY),
    _Rule("reset",    "GPU Reset Status", "Reset Required",              "No",         "Yes"),
    _Rule("reset",    "GPU Reset Status", "Drain and Reset Recommended", "No",         "Yes"),
    _Rule("rows",     "ECC Errors",       "Unrepairable Memory",         "No",         "Yes",
          "its memory cannot be repaired"),
    _Rule("rows",     "Remapped Rows",    "Remapping Failure Occurred",  "No",         "Yes",
          "a row remap has failed"),
    _Rule("rows",     "Remapped Rows",    "Pending",                     "No",         "Yes",
          "a row remap is pending"),
    _Rule("rows",     "Remapped Rows",    "None",                        "0 bank.*",   r"\d+ bank.*",
          "no spare rows are left in {value}"),
    _Rule("rows",     "Retired Pages",    "Pending Page Blacklist",      "No",         "Yes",
          "a page retirement is pending"),
    _Rule("rows",     "ECC Errors",       "Channel Repair Pending",      "No",         "Yes",
          "the repair of a memory channel is pending"),
    _Rule("rows",     "ECC Errors",       "TPC Repair Pending",          "No",         "Yes",
          "the repair of a TPC is pending"),
    _Rule("ecc",      "ECC Errors",       "SRAM Threshold Exceeded",     "No",         "Yes",
          "SRAM errors have exceeded NVIDIA's threshold"),
    _Rule("ecc",      ECC_MODE,           "Current",                     "(En|Dis)abled", ""),
    _Rule("slowdown", CLOCK_REASONS,      "HW Slowdown",                 "Not Active", "Active", "{key}"),
    _Rule("slowdown", CLOCK_REASONS,      "HW Thermal Slowdown",         "Not Active", "Active", "{key}"),
    _Rule("slowdown", CLOCK_REASONS,      "HW Power Brake Slowdown",     "Not Active", "Active", "{key}"),
    _Rule("slowdown", CLOCK_REASONS,      "SW Thermal Slowdown",         "Not Active", "Active", "{key}"),
    _Rule("fabric",   "Fabric",           "State",                       _ANY,         ""),
    _Rule("fabric",   "Fabric",           "Summary",                     "Healthy",    _ANY,
          "fabric health is {value}"),
    _Rule("fabric",   "Fabric",           "Bandwidth",                   "Full",       _ANY,
          "fabric bandwidth is {value}"),
    _Rule("fabric",   "Fabric",           "Route Recovery in progress",  "False",      "True"),
    _Rule("fabric",   "Fabric",           "Route Unhealthy",             "False",      "True"),
    _Rule("fabric",   "Fabric",           "Access Timeout Recovery",     "False",      "True"),
    _Rule("fabric",   "Fabric",           "Incorrect Configuration",     "None",       _ANY),
    _Rule("fabric",   "Fabric",           "Partition Assigned",          "True",       "False"),
    _Rule("mig",      "MIG Mode",         "Current",                     "Disabled",   "Enabled",
          "MIG mode is on, which turns NVLink off and splits the GPU"),
    _Rule("compute",  "",                 "Compute Mode",  "Default|Exclusive_Process", "Prohibited",
          "compute mode is {value}, so no program can use it"),
    _Rule("model",    "",                 "Product Name",                _ANY,         ""),
    _Rule("vbios",    "",                 "VBIOS Version",               _ANY,         ""),
)
# fmt: on
_SECTIONS = dict.fromkeys(rule.section for rule in _RULES)
_UNCORRECTABLE = re.compile(r"Uncorrectable[^:\n]*: (.*)")


@dataclass(frozen=True, slots=True)
class Health:
    faults: dict[Concern, list[str]] = field(default_factory=dict)
    unread: dict[Concern, str] = field(default_factory=dict)
    """What stood in place of a known value."""

    def fault(self, concern: Concern) -> str | None:
        return ", ".join(self.faults.get(concern, ())) or None

    def add(self, concern: Concern, complaint: str) -> None:
        self.faults.setdefault(concern, []).append(complaint)

    @property
    def error(self) -> str | None:
        """One error may be a quirk of the driver. Errors in several concerns are the GPU's."""
        errors = [match[0] for text in self.unread.values() if (match := smi.ERROR.search(text))]
        return errors[0] if len(errors) > 1 else None


def judge(block: str, *, corrupt_inforom: bool) -> Health:
    """Of one GPU's part of the report."""
    health = Health()
    sections = {title: smi.section(block, title) for title in _SECTIONS}
    # A query that fails as a whole has its error beside the section's title.
    beside = {title: _beside(block, title) for title, lines in sections.items() if not lines}
    for rule in _RULES:
        value = beside.get(rule.section) or smi.field(sections[rule.section], rule.key)
        if value is not None:
            _apply(rule, value, health)
    counts = uncorrectable_counts(sections["ECC Errors"].partition("Aggregate")[0])
    if total := sum(smi.number(count) or 0 for count in counts):
        health.add("ecc", f"{total} uncorrectable ECC errors since the driver was loaded")
    if odd := [count for count in counts if smi.number(count) is None]:
        health.unread["ecc"] = f"{odd[0][:80]!r} for its uncorrectable errors"
    if smi.NEEDS_RESET in block:
        health.add("reset", f"nvidia-smi prints {smi.NEEDS_RESET!r} in place of its values")
    if corrupt_inforom or smi.CORRUPT_INFOROM in block:
        health.add("inforom", "its InfoROM is corrupt")
    return health


def uncorrectable_counts(errors: str) -> list[str]:
    """Those that are present in a part of `ECC Errors`."""
    # Before Ampere they are called double-bit errors, and come with a total.
    if "Double Bit" in errors:
        values = [smi.field(errors.partition("Double Bit")[2], "Total")]
    else:
        values = [smi.present(value) for value in _UNCORRECTABLE.findall(errors)]
    return [value for value in values if value is not None]


def _beside(block: str, title: str) -> str | None:
    match = re.search(rf"\n    {title} +: (.*)", block)
    return smi.present(match[1]) if match else None


def _apply(rule: _Rule, value: str, health: Health) -> None:
    if value and not smi.is_refusal(value):
        if re.fullmatch(rule.good, value):
            return
        if re.fullmatch(rule.bad, value):
            health.add(rule.concern, rule.complaint.format(key=rule.key, value=value[:80]))
            return
    health.unread.setdefault(rule.concern, f"{value[:80]!r} for {rule.key}")
