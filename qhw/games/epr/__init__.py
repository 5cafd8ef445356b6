"""The EPR pair discovery game, by Sugo of Quemix."""
