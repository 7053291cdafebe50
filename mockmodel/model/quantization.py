"""Stores a matrix in fewer bits: small integers, and one scale for each group of neighbours in a row."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mockmodel.model.exact import Floats

Precision = Literal["float", "int8", "int4"]

_INT4_GROUP = 16  # with only 15 levels, one large weight must not set the scale for a whole row


def quantize(matrix: Floats, precision: Precision) -> dict[str, NDArray[Any]]:
    if precision == "float":
        return {"values": matrix}
    group, largest = (matrix.shape[1], 127) if precision == "int8" else (_INT4_GROUP, 7)
    groups = matrix.reshape(len(matrix), -1, group)
    scales = np.maximum(np.abs(groups).max(axis=2, keepdims=True) / largest, 2**-14).astype(np.float16)
    levels = np.rint(groups / scales).astype(np.int8)
    if precision == "int8":
        return {"values": levels, "scales": scales}
    nibbles = (levels + 8).astype(np.uint8)
    return {"values": nibbles[..., ::2] << 4 | nibbles[..., 1::2], "scales": scales}


def restore(stored: Mapping[str, NDArray[Any]], precision: Precision) -> Floats:
    values = stored["values"]
    if precision == "float":
        return values
    if precision == "int4":
        values = np.stack([values >> 4, values & 15], axis=-1).reshape(*values.shape[:2], -1).astype(np.int8) - 8
    matrix: Floats = values * stored["scales"].astype(np.float32)
    return matrix.reshape(len(values), -1)
