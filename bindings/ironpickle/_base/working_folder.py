"""The working folder when the package was imported, before the program could change it."""

import os


def current() -> str:
    try:
        return os.getcwd()  # noqa: PTH109
    except OSError:
        return ""


FIRST = current()
