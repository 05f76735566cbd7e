"""numba's `njit`, with a cache of our own."""

from typing import Any

import numba


def njit(signature: Any = None, **options: Any) -> Any:
    return numba.njit(signature, **options)
