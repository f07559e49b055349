"""A stable sort for kernels, which cannot use NumPy's since they allocate nothing."""

import numpy as np

from detector.features.jit import kernel

RISING, FALLING = 1.0, -1.0
_SHORT = 8  # rows, that are sorted by insertion


@kernel
def sort_rows(rows: np.ndarray, column: int, direction: float, order: np.ndarray, spare: np.ndarray) -> None:
    """Fill the start of `order` with the rows' indices, sorted by a column. `spare` is working space."""
    count = len(rows)
    for index in range(count):
        place, key = index, direction * rows[index, column]
        while place % _SHORT and key < direction * rows[order[place - 1], column]:
            order[place], place = order[place - 1], place - 1
        order[place] = index
    length = _SHORT
    while length < count:  # merge each two sorted stretches
        for index in range(count):
            spare[index] = order[index]
        for first in range(0, count, 2 * length):
            middle, end = min(first + length, count), min(first + 2 * length, count)
            left, right = first, middle
            for place in range(first, end):
                take_right = left == middle or (
                    right < end
                    and direction * rows[spare[right], column] < direction * rows[spare[left], column]
                )
                order[place] = spare[right if take_right else left]
                left, right = left + (not take_right), right + take_right
        length *= 2
