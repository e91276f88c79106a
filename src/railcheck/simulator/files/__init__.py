"""The files that a node shows under /sys, /proc and /etc."""
