"""Drafts an inventory and a cabling plan from live nodes."""
