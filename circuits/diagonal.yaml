# Black entangles the whole diagonal, so the last measurement gives the game to either side with a chance of 1/2.
rules: q3t
moves:
  - measure 5 = white
  - cnot 1 5
  - measure 9 = white
  - cnot 1 9
  - measure 1
