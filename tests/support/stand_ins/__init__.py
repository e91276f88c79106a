"""Stand-ins for hardware and its tools. They measure nothing."""
