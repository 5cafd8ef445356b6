# From the article on Truly Quantum Chess. The knight survives the collapse on f5,
# which leaves the pawn on e2 with a chance of 2/3, and on e4 with 1/3.
rules: chess
moves:
  - q e2e4
  - q g8h6f5
  - e4f5 = f5 black knight
