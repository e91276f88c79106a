"""The only module that pytest loads in every project."""
