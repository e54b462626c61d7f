"""Parses C++ with tree-sitter.

The grammar is that of CUDA, which extends tree-sitter's C++ and has the same nodes for it. The
package tree-sitter-cpp cannot be built from its source archive, so it does not install where it has
no wheel, as on a free-threaded Python.
"""

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

_LANGUAGE = Language(tree_sitter_cuda.language())


def parse(source: bytes) -> Node:
    return Parser(_LANGUAGE).parse(source).root_node
