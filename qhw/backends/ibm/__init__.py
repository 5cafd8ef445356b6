"""IBM's service, through its own client. Only `billing` can be imported without importing that client."""
