"""The options by which ``export`` and ``reassess`` choose studies."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from senonode.records.database import Database
    from senonode.records.selection import Selection

Start = Annotated[
    str | None, typer.Option("--from", metavar="DATE", help="The first study date, month or year.")
]
End = Annotated[
    str | None, typer.Option("--to", metavar="DATE", help="The last study date, month or year.")
]
Categories = Annotated[
    list[str] | None, typer.Option(metavar="LETTERS", help="Density, such as d or c,d.")
]
MinAge = Annotated[int | None, typer.Option(metavar="YEARS", help="The lowest age at the study.")]
MaxAge = Annotated[int | None, typer.Option(metavar="YEARS", help="The highest age at the study.")]
Sexes = Annotated[
    list[str] | None, typer.Option(metavar="LETTERS", help="F, M, O or unknown, or several.")
]
Scanner = Annotated[
    str | None, typer.Option(metavar="NAME", help="A scanner's maker and model, or a part of it.")
]
UnitName = Annotated[
    str | None, typer.Option(metavar="NAME", help="A scanner's station name or serial number.")
]
PatientId = Annotated[str | None, typer.Option(metavar="ID", help="Exactly this patient id.")]
AccessionNumber = Annotated[
    str | None, typer.Option(metavar="NUMBER", help="Exactly this accession number.")
]
ViewName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A view of the worklist, such as suspicious or withheld."),
]
Reviewed = Annotated[
    bool | None,
    typer.Option("--reviewed/--unreviewed", help="With or without a reader's signature."),
]
Latest = Annotated[
    bool, typer.Option("--latest", help="Only each patient's newest study with a density.")
]


def selection_of(context: typer.Context) -> "Selection":
    """What those of a command's parameters choose that have a filter's name. Raises SetupError."""
    from senonode.records.selection import Selection

    fields = Selection.model_fields.items()
    return Selection.parse(
        {field.alias or name: context.params.get(name) for name, field in fields}
    )


def explain_gaps(database: "Database", selection: "Selection") -> None:
    """Say on standard error where a filter leaves out studies that one may have meant."""
    from senonode.programme.lists import left_out_as_unknown
    from senonode.records.selection import units

    with database.read() as session:
        if (selection.scanner or selection.unit) and not selection.units(session):
            known = ", ".join(repr(str(each)) for each in units(session)) or "none"
            print(f"senonode: no scanner is like that. Known: {known}.", file=sys.stderr)
        if unknown := left_out_as_unknown(session, selection):
            print(
                f"senonode: studies left out because their images give no age or sex: {unknown}. "
                "Without that filter, they have an empty age or sex.",
                file=sys.stderr,
            )
