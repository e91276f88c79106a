"""The catalogue of causes, by id."""

from railcheck.diagnose.causes.cause import Cause
from railcheck.diagnose.causes.load import LOAD_CAUSES
from railcheck.diagnose.causes.node import NODE_CAUSES

__all__ = ["CAUSES", "Cause"]

CAUSES: dict[str, Cause] = NODE_CAUSES | LOAD_CAUSES
