"""What the cluster should be: the inventory model, profiles, limits and the cabling plan."""
