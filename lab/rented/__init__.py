"""Guests as a tenant gets them: the tools are in an image, and there may be no SSH."""
