"""Real output of the tools that describe a node."""

from support.shared import CHECKOUT, shared_file


def corpus(name):
    return shared_file(f"corpus/{name}").read_text()


def capture(name):
    return (CHECKOUT / "tests" / "captures" / name).read_text()


def sample(name):
    return (CHECKOUT / "tests" / "samples" / name).read_text()
