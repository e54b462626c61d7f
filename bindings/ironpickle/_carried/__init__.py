"""The modules and libraries that travel in a message, for a receiver that could not import them.

Each is a *parcel*: a `Source`, an `Extension` or a `Library`. `choices.py` says which ones a name
needs, and `cargo.py` collects them. On the receiver, the prelude *offers* each module to
`finder.py`, and Python's own import then takes it from there, when something first asks for it.
"""
