"""Every stated limit, in one place. `docs/limits.md` lists them, and a test keeps the two alike."""

FILE_BYTES = 16 * 2**20
FILE_VALUES = 300_000  # in one YAML or JSON text, with aliases expanded
NESTING = 16
TEXT_LENGTH = 200  # a name, a label or a move
GAMES = 50_000
MOVES = 1_000
READINGS = 4_096
BOARD_SIZE = 12
GUARD_BRANCHES = 256
EXACT_BOARDS = 16_384
LISTED_BOARDS = 100_000
CHESS_BOARDS = 1_024
CHESS_BOARDS_IN_ALL = 4_096  # over all the ways that open collapses can fall
CHESS_GATES = 4_000
STATE_VECTOR_QUBITS = 20
SHOTS = 100_000_000
REPEATS = 100
ROUNDS = 256
RESULT_BYTES = 64 * 2**20
RESULT_BITS = 200_000_000  # shots times bits, once a saved result is unpacked
PRINTED_BYTES = 2 * 2**20  # a result that needs Python's parser, which takes far more memory than JSON's
TABLE_CELLS = 2_000_000
ZIP_MEMBERS = 1_000
