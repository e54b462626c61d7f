"""scipy.sparse: each format as an array and as a matrix, alone and with others on its memory."""

import numpy as np
from scipy import sparse  # noqa: F401
from sweep import Case


def dense(dtype):
    return (np.arange(24).reshape(4, 6) % 5 * (np.arange(6) % 2)).astype(dtype)


def results(matrix):
    found = [matrix.toarray(), matrix @ np.arange(matrix.shape[-1]), matrix.T.tocsr(), matrix.nnz]
    matrix *= matrix.dtype.type(2)
    if matrix.format != "bsr":
        matrix.setdiag(1)
    return found, matrix.toarray()


CASES = {
    **{
        f"{layout}_{kind} of {dtype}": Case(
            f"value = sparse.{layout}_{kind}(dense({dtype!r}))", "results(value)"
        )
        for layout in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
        for kind in ("array", "matrix")
        for dtype in ("f8", "i1", "?", "c8")
    },
    "an empty one": Case("value = sparse.csr_array((3, 3))", "results(value)"),
    "three dimensions": Case("value = sparse.coo_array(np.ones((2, 3, 2)))", "value.toarray()"),
    "unsorted indices, with duplicates": Case(
        "value = sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3, 3]), (2, 3))",
        "value.sum_duplicates(), results(value)",
    ),
    "one with its transpose and its rows": Case(
        "whole = sparse.csr_array(dense('f8'))\nvalue = whole, whole.T, whole[1:3]",
        "[one.toarray() for one in value]",
    ),
    "a linear operator of lambdas": Case(
        """
        from scipy.sparse.linalg import LinearOperator
        matrix = sparse.csr_array(dense("f8"))
        value = LinearOperator((4, 6), lambda x: matrix @ x, lambda x: matrix.T @ x)
        """,
        "value.T @ (value @ np.ones(6))",
    ),
}
