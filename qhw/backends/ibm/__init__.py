"""IBM's service, through its own client. Only `patience` can be imported without importing that client."""
