"""Several ports send to one."""
