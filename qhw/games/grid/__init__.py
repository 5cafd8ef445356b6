"""What the two tic-tac-toe games share: their notation, their lines, and how a shot becomes a board."""
