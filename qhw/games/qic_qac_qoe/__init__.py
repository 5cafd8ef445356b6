"""Qic Qac Qoe, by Chirag Falor, Hieu Dinh, Lauren Li, Linh Nguyen and Shu Ge (iQuHack 2022)."""
