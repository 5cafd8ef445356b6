# A game of Five Coins. Its rules are not qhw's own, so name their file:
#   qhw run games/linked-coins.yaml --plugin games/five_coins.py
rules: five-coins
moves:
  - link 3 2    # coin 2 will come out opposite to the spinning coin
  - link 3 4    # and coin 4 will come out like it
  - reveal 1 = 0
  - reveal 3
  - spin 5
  - reveal 4
  - reveal 2
  - reveal 5
