"""Whether data gets from one port to another, and how fast."""
