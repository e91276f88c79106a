"""The load on a GPU: a program for the node, which needs only Python 3.6 and the NVIDIA driver."""
