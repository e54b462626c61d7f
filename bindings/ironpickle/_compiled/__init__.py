"""Compiled code that is made here, or that travels as an extension module."""
