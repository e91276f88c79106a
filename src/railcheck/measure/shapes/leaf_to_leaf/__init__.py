"""All ports of one leaf send to those of another."""
