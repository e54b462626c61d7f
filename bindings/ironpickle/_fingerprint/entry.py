"""The public function. It imports the rest when it is called, which most workers never do."""

from ironpickle._base.stored_names import public


@public
def fingerprint(obj: object) -> str:
    """64 hex digits that stand for the object's values and code, as the key of a cache.

    They are the same in every run and process, whatever the hash seeds, addresses, paths, lines and
    comments. They change with the code, globals, defaults, tensors and plugins that it depends on.
    Your own modules count by their code, and installed ones by their versions. Raises SaveError for
    what `dumps` refuses, and for code that hides what it uses.
    """
    from ironpickle._fingerprint.digest import digest_of

    return digest_of(obj)
