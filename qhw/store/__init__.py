"""The SQLite store: all the SQL, the stored schema, and its migrations."""
