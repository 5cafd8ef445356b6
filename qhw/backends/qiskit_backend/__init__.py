"""A user's own Qiskit `BackendV2` as a provider. Only `handles` can be imported without importing Qiskit."""
