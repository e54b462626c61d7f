"""Getting values to other processes."""
