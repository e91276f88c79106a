"""Facts and results against what the inventory expects, with no I/O."""
