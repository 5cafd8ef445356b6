"""Results as HTML: the report, and what a notebook shows."""
