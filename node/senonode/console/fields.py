"""Record numbers in addresses and forms, bounded so that no database chokes on one."""

from typing import Annotated

from fastapi import Form, Path, Query

_END = 2**31

StudyId = Annotated[int, Path(gt=0, lt=_END)]
OptionalId = Annotated[int | None, Query(gt=0, lt=_END)]
FormId = Annotated[int, Form(gt=0, lt=_END)]
