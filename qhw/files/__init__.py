"""Reading the files that users write or download, all of it as untrusted data."""
