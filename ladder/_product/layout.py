"""The one place where a matrix that a kernel cannot read is copied into one that it can."""

from torch import Tensor

_MAX_STRIDE = 2**31 - 1  # kernels may keep an operand's row stride in an int


def row_stride(matrix: Tensor) -> int:
    """Elements from one row to the next. torch gives a single row an arbitrary stride."""
    rows, cols = matrix.shape
    return matrix.stride(0) if rows > 1 else -(-cols // 8) * 8


def is_row_major(matrix: Tensor) -> bool:
    cols = matrix.shape[1]
    return (cols == 1 or matrix.stride(1) == 1) and row_stride(matrix) >= cols


def padded_cols(matrix: Tensor, align: int) -> int:
    """The length of a row, rounded up to a multiple of `align` bytes."""
    vector = max(align // matrix.element_size(), 1)
    return -(-matrix.shape[1] // vector) * vector


def readable(matrix: Tensor, align: int) -> Tensor:
    """`matrix`, or a row-major copy whose rows start and end on multiples of `align` bytes.

    A copy's rows are filled out with zeros, so a kernel may read their last vector whole.
    """
    rows, cols = matrix.shape
    width = padded_cols(matrix, align)
    whole_vectors = width == cols and row_stride(matrix) * matrix.element_size() % align == 0
    aligned = whole_vectors and matrix.data_ptr() % align == 0
    if is_row_major(matrix) and aligned and row_stride(matrix) <= _MAX_STRIDE:
        return matrix
    padded = matrix.new_empty(rows, width)
    padded[:, cols:].zero_()
    return padded[:, :cols].copy_(matrix)
