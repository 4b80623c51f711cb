"""Sizes beyond which data is refused before it can exhaust the memory."""

MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_FILES = 10_000
MAX_BYTES = 2_000_000_000
