"""`fingerprint`: a digest of code and values that is the same in every run."""
