"""From failed checks to findings, with no I/O."""
