"""The catalogue of causes, by id."""

from railcheck.diagnose.causes import (
    addressing,
    gpus,
    jobs,
    links,
    messages,
    platform,
    setup,
    software,
    transfers,
)
from railcheck.diagnose.causes.cause import Cause

__all__ = ["CAUSES", "Cause"]

CAUSES: dict[str, Cause] = {
    cause_id: cause
    for topic in (setup, platform, software, gpus, links, addressing, transfers, jobs, messages)
    for cause_id, cause in topic.CAUSES.items()
}
