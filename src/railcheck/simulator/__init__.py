"""A modelled cluster behind the `Cluster` protocol."""
