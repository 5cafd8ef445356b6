# From Nagy and Nagy's paper. White wins the centre, so Black entangles it with a corner for a second chance.
rules: q3t
finish: false
moves:
  - measure 5 = white
  - cnot 1 5
  - measure 1
