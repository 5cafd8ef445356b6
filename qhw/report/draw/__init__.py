"""Results as charts and diagrams."""
