"""The stated limits. Each is far above real use, and `docs/limits.md` lists them."""

SPEC_BYTES = 4 * 2**20
TABLE_BYTES = 2 * 2**30
NETWORK_BYTES = 32 * 2**20
MODEL_BYTES = 2**30
NESTING = 500
# The names, values and operators in one `forall`, `exists` or call of a definition, once it is written out.
EXPANSION = 200_000
INCLUDE_DEPTH = 32
NUMBER_DIGITS = 100
NUMBER_BITS = 2**20

# A feature's values are held as floats, which keep this many decimal digits exactly.
GRID_DIGITS = 15
DOMAIN_VALUES = 10**12
CATEGORIES = 10_000
DIAGRAM_VALUES = 64
NORMAL_VALUES = 100_000

# The most values (worlds times features) in one listing of worlds.
LISTED_VALUES = 2**26
WORKING_BYTES = 2**30
# At about 256 bytes each, more tied pairs would not fit in that memory.
TIED_PAIRS = 2**22
