# The game that the authors of Qic Qac Qoe played as their sample. They count squares from 0.
rules: qic-qac-qoe
first_square: 0
moves:
  - cnot 1 2
  - h 3
  - zh 2
  - cnot 3 4
  - h 8
  - cnot 4 5
  - measure 8
  - teleport 2 4
  - measure 6
