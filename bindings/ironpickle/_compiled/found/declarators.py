"""Reads one declaration of tree-sitter's: the names that it declares, and what each of them is."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ironpickle._compiled.found.parts import Function, Member, Parameter, Shape
from ironpickle._compiled.found.text import TRANSIENT, Expanded

_WRAPPERS = "parenthesized_declarator", "attributed_declarator"
_SHAPES = {"array_declarator": Shape.ARRAY, "reference_declarator": Shape.REFERENCE}
_CLAUSES = {
    "default_method_clause": "default",
    "delete_method_clause": "delete",
    "pure_virtual_clause": "0",
    "number_literal": "0",
}


def text_of(source: Expanded, node: Node | None) -> str:
    return source.between(node.start_byte, node.end_byte) if node else ""


def unwrap(declarator: Node) -> tuple[Node | None, Node | None]:
    """Its name, and the part nearest to that, which decides what it is.

    So `*f(int)` is a function, and `(*f)(int)` a pointer.
    """
    node: Node | None = declarator
    nearest = None
    while node is not None and node.type.endswith("declarator"):
        if node.type not in _WRAPPERS:
            nearest = node
        inner = (
            one
            for one in node.named_children
            if one.type.endswith(("declarator", "identifier", "_name"))
        )
        node = node.child_by_field_name("declarator") or (
            None if node.type.endswith("array_declarator") else next(inner, None)
        )
    return node, nearest


def _words_of(source: Expanded, node: Node) -> set[str]:
    kinds = (
        "storage_class_specifier",
        "type_qualifier",
        "virtual_specifier",
        "ref_qualifier",
        "virtual",
    )
    return {text_of(source, child) for child in node.children if child.type in kinds}


def _declarators_of(declaration: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Each with what follows it, such as its width or its initializer."""
    children = declaration.children
    for index, child in enumerate(children):
        if declaration.field_name_for_child(index) == "declarator":
            rest = children[index + 1 :]
            end = next((i for i, one in enumerate(rest) if one.type in (",", ";")), len(rest))
            yield child, rest[:end]


def _parameter(source: Expanded, node: Node) -> Parameter:
    declarator = node.child_by_field_name("declarator")
    name = unwrap(declarator)[0] if declarator else None
    equals = next((child for child in node.children if child.type == "="), None)
    return Parameter(
        source.between(node.start_byte, equals.start_byte if equals else node.end_byte),
        text_of(source, name) if name and name.type == "identifier" else None,
        # A value in braces is longer than the parser thinks.
        equals and source.between(equals.end_byte, (node.next_sibling or node).start_byte),
    )


def functions_in(source: Expanded, declaration: Node) -> Iterator[Function]:
    """The name of one that is defined outside its class or its namespace is qualified."""
    for declarator, rest in _declarators_of(declaration):
        name, nearest = unwrap(declarator)
        if name is None or nearest is None or nearest.type != "function_declarator":
            continue
        listed = nearest.child_by_field_name("parameters")
        nodes = [one for one in listed.children if one.type not in "(,)"] if listed else []
        parameters = [_parameter(source, one) for one in nodes]
        # The `const` of a result is not the function's.
        words = _words_of(source, declaration) - {"const"} | _words_of(source, nearest)
        words |= {_CLAUSES[one.type] for one in rest if one.type in _CLAUSES}
        if any(re.search(r"\.\.\.$|\bauto\b", one.declaration) for one in parameters):
            words.add("...")
        # With a semicolon after it, the parser takes an empty body for a value.
        values = (one for one in (*rest, *declarator.children) if one.type == "initializer_list")
        body = declaration.child_by_field_name("body") or next(values, None)
        yield Function(
            re.sub(r"\s+", "", text_of(source, name)),
            [one for one in parameters if one.declaration != "void"],
            words,
            is_defined=bool(body) or declaration.type == "function_definition" or "0" in words,
            body=body and source.places.get(body.start_byte),
        )


def members_in(source: Expanded, declaration: Node) -> Iterator[Member]:
    """Its data members that are not static."""
    kind = declaration.child_by_field_name("type")
    if kind is None or "static" in _words_of(source, declaration):
        return
    type_text = re.sub(r"\s*\{.*\}", "", text_of(source, kind))
    if "const" in _words_of(source, declaration):
        type_text = f"const {type_text}"
    before = TRANSIENT in source.text[declaration.start_byte : kind.start_byte]
    for declarator, rest in _declarators_of(declaration):
        name, nearest = unwrap(declarator)
        if name is None or name.is_missing or (nearest and nearest.type == "function_declarator"):
            continue
        shape = _SHAPES.get(nearest.type if nearest else "", Shape.PLAIN)
        width = next((one for one in rest if one.type == "bitfield_clause"), None)
        around = source.between(declarator.start_byte, name.start_byte)
        around += source.between(name.end_byte, declarator.end_byte)
        end = (rest or [declarator])[-1].end_byte
        # The parser has not seen all of an initializer, nor any of a bit-field's.
        after = (rest or [declarator])[-1].next_sibling
        value = source.between((width or declarator).end_byte, after.start_byte if after else end)
        yield Member(
            text_of(source, name),
            type_text + around,
            Shape.BIT_FIELD if width else shape,
            is_transient=before or TRANSIENT in source.text[declarator.start_byte : end],
            initializer=value if value.endswith("}") or value.startswith("=") else "",
        )
