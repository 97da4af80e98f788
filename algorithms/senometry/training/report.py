"""An evaluation as one HTML file that needs no other."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """Text in rows, the first cell of each naming it."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Plot:
    """A figure with its caption."""

    caption: str
    figure: Figure

    @property
    def source(self) -> str:
        """The figure as SVG, in a data URL."""
        drawing = io.BytesIO()
        self.figure.savefig(drawing, format="svg")
        return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()

    @property
    def width(self) -> int:
        """In CSS pixels, so that type has the same size in every plot."""
        return round(96 * self.figure.get_figwidth())


@dataclass(frozen=True)
class Section:
    """A part of a report, for the page or the terminal."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    warning: str = ""


def render(title: str, sections: Sequence[Section]) -> str:
    """The page. All text is escaped."""
    environment = Environment(
        loader=PackageLoader("senometry.training", "."), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("report.html").render(title=title, sections=sections)
