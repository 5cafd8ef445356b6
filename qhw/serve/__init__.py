"""The web front end: one process holds the account and the budget, and everybody else has only a link."""
