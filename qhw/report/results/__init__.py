"""What runs found, as read-only data with its findings in words, as JSON and as tidy tables."""
