# Table 2 of Nagy and Nagy: a quantum White against a classical Black, who opens.
# White ends with 2 squares on average.
rules: q3t
first: black
finish: false
moves:
  - measure 5
  - cnot 1 5 if move 1 = black
  - measure 1
  - cnot 9 1 if move 1 = black and move 3 = black
  - cnot 9 5 if move 1 = black and move 3 = white
  - measure 9
