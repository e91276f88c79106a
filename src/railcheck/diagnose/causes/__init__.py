"""The catalogue of causes, by id."""

from typing import get_args

from railcheck.diagnose.causes import (
    addressing,
    gpu_load,
    gpus,
    host,
    jobs,
    links,
    messages,
    nvlink_domain,
    platform,
    setup,
    software,
    transfers,
)
from railcheck.diagnose.causes.cause import Cause
from railcheck.diagnose.results import Kind, PartType

__all__ = ["CAUSES", "SITE_CAUSES", "Cause", "declare_cause"]

CAUSES: dict[str, Cause] = {
    cause_id: cause
    for topic in (
        setup,
        platform,
        host,
        software,
        gpus,
        gpu_load,
        links,
        addressing,
        transfers,
        jobs,
        nvlink_domain,
        messages,
    )
    for cause_id, cause in topic.CAUSES.items()
}
SITE_CAUSES: dict[str, Cause] = {}


def declare_cause(
    name: str, title: str, *, advice: str, kind: Kind = "configuration", part: PartType = "node"
) -> str:
    """Give a site's own cause its words, and return what `cause=` takes. Hardware gets an RMA bundle."""
    if name in CAUSES:
        raise ValueError(
            f"railcheck has a cause {name!r} of its own; use it as it is, or choose another name"
        )
    for given, choices in ((kind, get_args(Kind)), (part, get_args(PartType))):
        if given not in choices:
            raise ValueError(f"{given!r} is none of {', '.join(choices)}")
    SITE_CAUSES[name] = Cause(title, kind, part, advice)
    return name
