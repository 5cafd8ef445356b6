# After the article on Truly Quantum Chess. White takes half a king, capitulates, and so wins with a chance of 1/2.
rules: chess
moves:
  - e2e4
  - e7e5
  - d1h5
  - q e8e7
  - h5e5
  - a7a6
  - e5e7
  - a6a5
  - capitulate
