"""Groups of nodes, which a launcher starts."""
