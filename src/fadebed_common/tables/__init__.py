"""Tables as people save them: any common separator, decimal mark or date spelling, under any title."""

from fadebed_common.tables.column import Column
from fadebed_common.tables.table import Table, read_matrix

__all__ = ["Column", "Table", "read_matrix"]
