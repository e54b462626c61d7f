"""Finds the types and functions of C++ source, so that they need no declaration.

1. `text` has the preprocessor resolve the macros, and keeps track of where each brace came from.
2. `outline` parses the result with tree-sitter. `classes` and `declarators` read its tree, into the
   records of `parts`.
3. `descriptions`, with `calls` and `blanks`, writes C++ that describes those.
4. `source` puts that into the user's own text, and takes out what the compiler turns down.

The parser gives only names and pieces of text. All that depends on a type is left to the compiler.
"""
