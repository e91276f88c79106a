"""One node, or each of its GPUs."""
