"""How much input railcheck takes. Each bound is far above real use."""

MAX_INVENTORY_MIB = 2
MAX_CABLING_MIB = 32
MAX_YAML_VALUES = 250_000
"""An alias counts as everything that it repeats."""
MAX_YAML_DEPTH = 20
MAX_NODES = 16_384
MAX_HCAS = 64
MAX_NAME_LENGTH = 253
MAX_PROBLEMS = 50
MAX_WORKBOOK_MIB = 128
"""Unpacked."""
MAX_SHEET_ROWS = 200_000
MAX_SHEET_COLUMNS = 100
