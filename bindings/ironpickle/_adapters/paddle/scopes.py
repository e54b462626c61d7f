"""Decides which variable of the current scope an arriving program's parameter is.

A static program holds only its parameters' names, and their values are in a scope that all
programs share. Equal names prove nothing between processes, so a variable also gets a random
identity when it first travels. On arrival:

- An identity that the scope knows is that variable, and the new values replace its own. So a
  training program and its clone for testing share their weights even if they come in two messages,
  and a program that comes home updates the weights that it left with.
- Any other is a new variable. It keeps its name unless that is taken.
"""

import secrets
import weakref
from collections.abc import Container, Iterable
from typing import Any

import paddle

# For each scope, by the variables' names there.
_identities: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()


def identities_of(names: Iterable[str]) -> dict[str, str]:
    known = _identities.setdefault(paddle.static.global_scope(), {})
    return {name: known.setdefault(name, secrets.token_hex(8)) for name in names}


def local_names(identities: dict[str, str], expected: Container[str]) -> dict[str, str]:
    """For each of the sender's names, the name of that variable in the current scope.

    `expected` has the names that a startup program of this process has yet to fill.
    """
    scope = paddle.static.global_scope()
    known = _identities.setdefault(scope, {})
    names = {identity: name for name, identity in known.items()}
    for name, identity in identities.items():
        if identity not in names:
            is_taken = name in known or name in expected or scope.find_var(name) is not None
            names[identity] = f"{name}.{identity}" if is_taken else name
            known[names[identity]] = identity
    return {name: names[identity] for name, identity in identities.items()}
