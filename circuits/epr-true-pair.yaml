# Sugo's EPR pair game. Cards 1 and 3 are a Bell pair, so they agree in both bases.
rules: epr
players: 2
cards: [pair a, zero, pair a, minus]
moves:
  - look 1 3 number
  - look 1 3 mark
  - answer
