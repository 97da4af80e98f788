"""What addresses and forms carry: the worklist's filters, and record numbers."""

from typing import Annotated

from fastapi import Form, Path, Query, Request

from senonode.records.selection import Selection

# Bounded, so that no database chokes on a number.
_END = 2**31
_FILTERS = [field.alias or name for name, field in Selection.model_fields.items()]

StudyId = Annotated[int, Path(gt=0, lt=_END)]
QueryId = Annotated[int, Query(gt=0, lt=_END)]
OptionalId = Annotated[int | None, Query(gt=0, lt=_END)]
FormId = Annotated[int, Form(gt=0, lt=_END)]
FormText = Annotated[str, Form(max_length=1000)]


def filters_of(request: Request) -> dict[str, str]:
    """The worklist's filters as typed. Study pages carry them along, to lead back and onward."""
    return {key: value for key in _FILTERS if (value := request.query_params.get(key, "").strip())}
