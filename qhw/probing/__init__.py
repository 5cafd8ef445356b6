"""What the circuits that test a device have shown: its figures, its suspects, and whether it works as assumed."""
