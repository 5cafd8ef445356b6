"""The comparison as one page, and its plots as files."""
