"""Small helpers that know nothing of games or devices."""
