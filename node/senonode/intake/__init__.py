"""Taking objects in by C-STORE, and having them on disk before saying so."""
