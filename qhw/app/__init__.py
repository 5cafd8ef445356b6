"""The steps that the command line and the Python functions share."""
