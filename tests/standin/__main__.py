"""`python -m tests.standin` prints the `export` lines for a client, and then serves."""

import threading

from tests.standin import StandIn

print(*(f"export {name}='{value}'" for name, value in StandIn().env().items()), sep="\n", flush=True)
threading.Event().wait()
