"""Taking a plan to collected: simulating, submitting, syncing with the provider, retrying and importing."""
