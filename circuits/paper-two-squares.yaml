# Nagy and Nagy's strategy on two squares. Black ends with 1.25 of them on average.
rules: q3t
finish: false
moves:
  - measure 5
  - cnot 1 5 if move 1 = white
  - measure 1
