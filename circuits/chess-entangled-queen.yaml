# From the article on Truly Quantum Chess. The queen gets out only where the pawn has left,
# so both have moved with a chance of 1/2, not 1/4.
rules: chess
moves:
  - q e2e4
  - q g8f6
  - d1f3
