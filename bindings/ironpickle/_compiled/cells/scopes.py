"""Finds the names that a declaration takes from outside itself, in tree-sitter's tree.

A parameter, a local variable or a member may be spelled like a global of another cell. To tell them
apart, the walk keeps the names that the scopes around each node have declared.
"""

from collections.abc import Iterator
from typing import TypeAlias

from tree_sitter import Node

# The parts of a name such as `geo::Point::zero`, each with its offset.
Mention: TypeAlias = tuple[tuple[str, int], ...]

CLASSES = {"class_specifier", "struct_specifier", "union_specifier", "enum_specifier"}
_NAMES = {"identifier", "type_identifier", "namespace_identifier"}
_QUALIFIED = {"qualified_identifier", "nested_namespace_specifier"}
_TEMPLATE_IDS = {"template_type", "template_function"}
_WITH_DECLARATORS = {
    *("declaration", "field_declaration", "type_definition", "function_definition"),
    *("parameter_declaration", "optional_parameter_declaration", "variadic_parameter_declaration"),
}
_WITH_NAME = {
    *("alias_declaration", "concept_definition", "namespace_alias_definition"),
    *("preproc_def", "preproc_function_def", "enumerator", "optional_type_parameter_declaration"),
}
_LISTS = {
    *("parameter_list", "template_parameter_list", "condition_clause", "init_statement"),
    *("lambda_capture_specifier", "enumerator_list", "case_statement", "preproc_if"),
    *("preproc_ifdef", "preproc_else", "preproc_elif", "template_template_parameter_declaration"),
}
_BLOCKS = {
    *("compound_statement", "field_declaration_list", "for_statement", "if_statement"),
    *("while_statement", "switch_statement", "catch_clause", "requires_expression"),
    *("function_declarator", "abstract_function_declarator", "lambda_expression"),
}


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def layers_of(declarator: Node) -> list[Node]:
    """From the outside in. Of `*f(int)`: the pointer, the function, and the name."""
    layers = [declarator]
    while (last := layers[-1]).type.endswith("declarator") and "binding" not in last.type:
        inner = last.child_by_field_name("declarator")
        others = [one for one in last.named_children if one.type != "attribute_declaration"]
        if not (inner or others):
            break
        layers.append(inner or others[-1])
    return layers


def declared_by(node: Node) -> Iterator[Node]:
    """The names that it adds to the scope around it."""
    kind, name = node.type, node.child_by_field_name("name")
    if kind in _WITH_DECLARATORS or kind == "for_range_loop":
        if specifier := node.child_by_field_name("type"):
            yield from declared_by(specifier) if specifier.child_by_field_name("body") else ()
        for declarator in node.children_by_field_name("declarator"):
            core = layers_of(declarator)[-1]
            yield from core.named_children if "binding" in core.type else [core]
    elif kind in CLASSES:
        yield from [name] if name else []
        is_plain_enum = kind == "enum_specifier" and node.children[1].type not in (
            "class",
            "struct",
        )
        if is_plain_enum and (body := node.child_by_field_name("body")):
            yield from declared_by(body)
    elif kind in _WITH_NAME:
        yield from [name] if name else []
    elif kind.endswith("type_parameter_declaration") or kind == "lambda_capture_initializer":
        yield from node.named_children[:1]
    elif kind == "template_declaration":
        yield from declared_by(node.named_children[-1])
    elif kind in _LISTS:
        for child in node.named_children:
            yield from declared_by(child)


def locals_of(node: Node) -> set[str]:
    """The names that are declared for all that is inside it."""
    parts: list[Node | None] = []
    if node.type in _BLOCKS or node.type == "enumerator_list":
        parts += (one for one in node.named_children if one.type != "for_range_loop")
    if node.type in ("function_definition", "lambda_expression"):
        layers = layers_of(node.child_by_field_name("declarator") or node)
        parts += (one.child_by_field_name("parameters") for one in layers)
    elif node.type == "template_declaration":
        parts.append(node.child_by_field_name("parameters"))
    elif node.type == "for_range_loop":
        parts += node, node.child_by_field_name("initializer")
    return {text_of(name) for part in parts if part for name in declared_by(part)}


def split_name(name: Node) -> tuple[Mention, list[Node]]:
    """Its parts, and the other nodes in it, such as template arguments."""
    parts: list[tuple[str, int]] = []
    others, waiting = [], [name]
    while waiting:
        node = waiting.pop()
        if node.type in _NAMES:
            parts.append((text_of(node), node.start_byte))
        elif node.type in _QUALIFIED or node.type in _TEMPLATE_IDS:
            waiting += reversed(node.named_children)
        else:
            others.append(node)
    return tuple(parts), others


def mentions_in(declaration: Node) -> Iterator[Mention]:
    """With its own name."""
    waiting: list[tuple[Node, frozenset[str]]] = [(declaration, frozenset())]
    while waiting:
        node, hidden = waiting.pop()
        inside = node.named_children
        if node.type in _NAMES or node.type in _QUALIFIED:
            parts, inside = split_name(node)
            if parts and (parts[0][0] not in hidden or text_of(node).startswith("::")):
                yield parts
        elif node.type.endswith("attribute_declaration") or node.type == "attribute_specifier":
            continue
        hidden |= locals_of(node)
        waiting += ((child, hidden) for child in inside)
