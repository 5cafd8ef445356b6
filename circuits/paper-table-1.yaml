# Table 1 of Nagy and Nagy: a quantum Black against a classical White, on the diagonal.
# Black ends with 1.875 squares on average, and wins 25% of the games to White's 12.5%.
rules: q3t
finish: false
moves:
  - measure 5
  - cnot 1 5 if move 1 = white
  - measure 1
  - cnot 9 1 if move 1 = white and move 3 = white
  - measure 9
