"""What lies between the nodes."""
