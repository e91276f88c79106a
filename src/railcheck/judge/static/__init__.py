"""The logic behind the longer checks of tests_fabric."""
