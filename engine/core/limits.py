"""Input limits, which bound the time and memory that a malicious file can consume."""

MAX_FILE_BYTES = 8 * 2**20
MAX_CASE_BYTES = 2**20
MAX_NESTING = 32
MAX_ROWS = 10_000
MAX_FORMULA_LEVELS = 100
MAX_FORMULA_CHARACTERS = 4_000
MAX_CELL_COMPARISONS = 8
MAX_COLUMNS = 256
MAX_ENUM_VALUES = 10_000
MAX_CANDIDATE_FIELDS = 256
MAX_CANDIDATES = 4_096
MAX_RANK = 16
MAX_BUGFIXES = 60
MAX_PATHS = 2_000
MAX_INTEGER_BITS = 2_048
# Each spelling suggestion scans all names, so only the first errors of a pack get one.
MAX_SUGGESTIONS = 100
# Describing a structure error is slow, and a file that is not a rule file can have millions.
MAX_STRUCTURE_ERRORS = 1_000
# The structure of a larger file is validated after this many nodes, so that invalid input is rejected early.
PREFIX_NODE_COUNT = 20_000
MAX_LIST_ENTRIES = 100_000

INT64_MIN = -(2**63)
INT64_MAX = 2**63 - 1
