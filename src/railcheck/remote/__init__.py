"""Reaching nodes: the protocol, the transports, and the runner that works on the far side."""
