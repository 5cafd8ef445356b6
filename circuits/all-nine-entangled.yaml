# The extreme case in Nagy and Nagy's paper: one measurement colours the whole board.
rules: q3t
moves:
  - measure 2 = white
  - cnot 1 2
  - measure 3 = white
  - cnot 1 3
  - measure 4 = white
  - cnot 1 4
  - measure 5 = white
  - cnot 1 5
  - measure 6 = white
  - cnot 1 6
  - measure 7 = white
  - cnot 1 7
  - measure 8 = white
  - cnot 1 8
  - measure 9 = white
  - cnot 1 9
  - measure 5
