"""Views of what was gathered from the nodes.

Each fact is parsed when first read, and cites its raw evidence to the running check. One that is
missing, denied or unreadable raises NotChecked.
"""

from railcheck.judge.facts.fleet import Fleet
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.node import Node, Port

__all__ = ["Fleet", "Gpu", "Node", "Port"]
