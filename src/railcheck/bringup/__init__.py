"""From host names to an inventory, and from an inventory to a configured fabric."""
