"""Q3T, the quantum tic-tac-toe of Marius Nagy and Naya Nagy (Applied Mathematics 3, 2012)."""
