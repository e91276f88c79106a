"""Programs for the node, in Python 3.6: the load on a GPU, and NCCL's collectives without MPI."""
