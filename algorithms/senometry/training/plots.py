"""The plots of an evaluation."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from senometry import agreement
from senometry.agreement import Estimate

_SIDE_INCHES = 3.6
_GUIDE = "#9aa3ae"


def confusion_plot(counts: NDArray[np.intp], read: Sequence[str], called: Sequence[str]) -> Figure:
    """Counts with the reader's label in rows, shaded by their share of the row."""
    figure, (axes,) = _panels("Model", "Label")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    axes.set_xticks(range(len(called)), called)
    axes.set_yticks(range(len(read)), read)
    return figure


def roc_plot(curves: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> Figure:
    """For each name, the truth and the scores. A curve with only one class is left out."""
    figure, axes = _unit_square("1 \N{MINUS SIGN} specificity", "Sensitivity")
    for name, (truth, scores) in curves.items():
        if not np.isnan(area := agreement.auc(truth, scores)):
            axes.plot(*agreement.roc(truth, scores), label=f"{name}: AUC {area:.3f}")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", fontsize="small", frameon=False)
    return figure


def reliability_plot(truth: ArrayLike, probabilities: ArrayLike) -> Figure:
    """Stated against observed probability, each point marked with its number of cases."""
    figure, axes = _unit_square("Stated probability", "Share that came true")
    curve = agreement.reliability(truth, probabilities)
    axes.plot(curve.stated, curve.observed, marker="o")
    for x, y, count in zip(curve.stated, curve.observed, curve.counts, strict=True):
        axes.annotate(f"{count:,}", (x, y), (4, -11), textcoords="offset points", fontsize="small")
    return figure


def feature_count_plot(panels: Mapping[str, Mapping[str, Mapping[int, Estimate]]]) -> Figure:
    """A panel for each title, with a line of kappa against feature count for each name."""
    figure, row = _panels("Number of features", "Quadratic kappa", len(panels), width=1.35)
    for axes, (title, lines) in zip(row, panels.items(), strict=True):
        axes.set(title=title, xscale="log")
        for name, kappas in lines.items():
            value, low, high = np.array([(k.value, k.low, k.high) for k in kappas.values()]).T
            axes.plot(list(kappas), value, marker="o", markersize=4, label=name)
            axes.fill_between(list(kappas), low, high, alpha=0.12)
            axes.set_xticks(list(kappas), map(str, kappas))
        axes.minorticks_off()
    row[0].legend(loc="lower right", fontsize="small", frameon=False)
    return figure


def _panels(across: str, up: str, count: int = 1, width: float = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((_SIDE_INCHES * width * count, _SIDE_INCHES), layout="constrained")
    row = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    row[0].set_ylabel(up)
    for axes in row:
        axes.set_xlabel(across)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def _unit_square(across: str, up: str) -> tuple[Figure, Axes]:
    figure, (axes,) = _panels(across, up)
    axes.plot([0, 1], [0, 1], color=_GUIDE, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.06, 1.02))
    return figure, axes
