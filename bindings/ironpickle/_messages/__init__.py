"""`dumps`, `loads` and `Pickler`."""
