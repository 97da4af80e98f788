"""Fitted state that is stored as named arrays, so that no model file is a pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from senometry.errors import ModelError

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class ArrayState:
    """A dataclass whose every field is an array."""

    def to_arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        """The whole state, for ``numpy.savez``. A ``prefix`` lets several share one file."""
        return {prefix + field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> Self:
        """The inverse of ``to_arrays``. ``ModelError`` if an array is missing."""
        try:
            return cls(**{field.name: arrays[prefix + field.name] for field in fields(cls)})
        except KeyError as error:
            raise ModelError(f"The stored {cls.__name__} is incomplete: {error}.") from error
