"""Errors, the envelope of a message, and the tables of stored names. It uses no other package."""
