"""What each Xid of NVIDIA's catalogue (October 2025) means for acceptance."""

import re
from typing import Literal

Judgement = Literal["hardware", "harmless", "unknown"]
"""`harmless` says nothing against the GPU, though it may have ended a job. `unknown` is never a pass."""

OFF_BUS = 79
RECOVERY_ACTION = 154
MEMORY = frozenset({48, 64, 95, 140, 171, 172})
NVLINK = frozenset({74, 136, *range(144, 151), 155})

# The catalogue asks for a reset, a reboot or service; where it names no action, the text is of a broken part.
_HARDWARE = {
    "the GPU stopped working": (46, 109, 158),
    "uncorrectable memory error": (48, 171, 172),
    "the auxiliary power is not connected": (54,),
    "a micro-controller halted": (62, 169),
    "a memory row could not be remapped": (64,),
    "NVLink error": (74, 155),
    "the GPU fell off the bus": (OFF_BUS,),
    "a memory error was not contained": (95, 140),
    "security fault": (110,),
    "the GPU's firmware failed or did not answer": (119, 120),
    "a link did not train": (136,),
    "video encoder error": (142,),
    "the GPU did not initialise": (143,),
    "the encryption of confidential computing failed": (151, 166, 170),
    "a part of the GPU was retired, which needs a reset": (156,),
    "error on the link to the CPU": (159,),
    "the power smoothing circuit is worn out": (164, 165),
    "fatal PCIe timeout": (167,),
    "errors in protected memory": (168,),
}
# The catalogue asks for nothing, or for a restart of the application.
_HARMLESS = {
    "an application's work timed out or was stopped": (8, 43),
    "an application made an illegal access or gave an illegal command": (
        11,
        13,
        25,
        31,
        32,
        69,
        80,
        137,
        141,
    ),
    "an application's copy failed": (39, 40, 41, 70, 71, 72, 75, 76, 77, 85, *range(126, 136)),
    "an application's video work failed": (60, 68, 82, 83, 84, 86, 88, 89, *range(96, 106), 139),
    "an error that the driver recovered from": (37, 38, 44, 66, 67, 152, 153),
    "clean-up after another error or a killed process": (45,),
    "a virtual GPU did not start": (78,),
    "corrected errors": (92, 121),
    "many writes to the InfoROM": (93,),
    "test message": (106, 107),
    "power smoothing was turned on or off": (162, 163),
    # What these leave behind shows in `nvidia-smi -q`, and is judged there.
    "a contained memory error, or the repair of a part": (63, 94, 157, 160, 161),
}
_STATES_ITS_SEVERITY = range(144, 151)

_CATALOGUE: dict[int, tuple[Judgement, str]] = {
    **{code: ("hardware", meaning) for meaning, codes in _HARDWARE.items() for code in codes},
    **{code: ("harmless", meaning) for meaning, codes in _HARMLESS.items() for code in codes},
}
_NEW_ACTION = re.compile(r" to 0x[0-9a-f]+ \(([^)]+)\)", re.IGNORECASE)
_NOT_FATAL = re.compile(r"\bnon-?fatal\b", re.IGNORECASE)


def judge(code: int, line: str) -> tuple[Judgement, str]:
    """The judgement of a GPU's Xid, and its meaning in a few words."""
    if code == RECOVERY_ACTION:
        if not (action := _NEW_ACTION.search(line)):
            return "unknown", "the GPU's recovery action changed"
        return "harmless" if action[1] == "None" else "hardware", f"the recovery action is now {action[1]}"
    if code in _STATES_ITS_SEVERITY:
        if _NOT_FATAL.search(line):
            return "harmless", "NVLink error that was not fatal"
        return ("hardware", "fatal NVLink error") if "fatal" in line.lower() else ("unknown", "NVLink error")
    return _CATALOGUE.get(code, ("unknown", "not in use in NVIDIA's catalogue of October 2025"))


def judge_switch(line: str) -> tuple[Judgement, str]:
    """An SXid's first line states its severity. The lines after it repeat the number, with details."""
    if "Fatal" in line and not _NOT_FATAL.search(line):
        return "hardware", "fatal NVSwitch error"
    return "harmless", "NVSwitch error that was not fatal, or the details of one"
