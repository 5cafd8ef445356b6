"""What a history compiles to: plain data that knows neither games nor devices."""
