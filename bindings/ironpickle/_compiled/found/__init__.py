"""Finds the types and functions of C++ source, so that they need no declaration.

1. `text` has the preprocessor resolve the macros, and keeps track of where each brace came from.
2. `outline` parses the result with tree-sitter, into the records of `parts`.
3. `descriptions` writes C++ that describes those. `include/ironpickle/found/cell.hpp` explains it.
4. `source` puts that into the user's own text, and takes out what the compiler turns down.

The parser gives only names and pieces of text. All that depends on a type is left to the compiler.
"""
