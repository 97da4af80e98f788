"""The base of the values that are stored as JSON."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable value. A new field needs a default, so that stored values still open."""

    model_config = ConfigDict(frozen=True)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)
