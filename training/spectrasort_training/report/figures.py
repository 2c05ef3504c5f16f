"""The page's pictures, as data addresses.

No name of a class or method is drawn into one. The page gives those as text beside their colours, so the
browser finds a font for any script, and Matplotlib never reads a name as a formula.
"""

import base64
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from spectrasort.spectra.spectra import Array
from spectrasort_training.correlation import Maps
from spectrasort_training.report.explain import Attention, Embedding
from spectrasort_training.rows import Rows

_DISTINCT = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]  # safe for the colour-blind
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "spectrasort",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.3,
    "figure.constrained_layout.use": True,
}
_WIDE, _HALF = 9.6, 4.7

P = ParamSpec("P")


def palette(count: int) -> list[str]:
    if count <= len(_DISTINCT):
        return _DISTINCT[:count]
    if count <= 20:
        return [to_hex(mpl.colormaps["tab20"](2 * n % 20 + n // 10)) for n in range(count)]
    return [to_hex(colour) for colour in mpl.colormaps["turbo"](np.linspace(0, 1, count))]


def _picture(draw: Callable[P, Figure]) -> Callable[P, str]:
    @wraps(draw)
    def address(*arguments: P.args, **named: P.kwargs) -> str:
        content = io.BytesIO()
        with mpl.rc_context(_STYLE):
            draw(*arguments, **named).savefig(content, format="svg", dpi=130, metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()

    return address


@_picture
def spectra_by_class(rows: Rows, colours: Sequence[str], axis_name: str, signal: str) -> Figure:
    figure = Figure((_WIDE, 3))
    whole, change = figure.subplots(1, 2)
    members = {number: rows.values[rows.truth == number] for number in np.unique(rows.truth)}
    overall = np.mean([values.mean(axis=0) for values in members.values()], axis=0)
    for number, values in members.items():
        mean, colour = values.mean(axis=0), colours[number]
        low, high = np.quantile(values, [0.1, 0.9], axis=0)
        whole.fill_between(rows.axis, low, high, color=colour, alpha=0.4 / len(members), lw=0, rasterized=True)
        whole.plot(rows.axis, mean, color=colour)
        change.plot(rows.axis, mean - overall, color=colour)
    whole.set(xlabel=axis_name, ylabel=signal)
    change.set(xlabel=axis_name, ylabel="difference from the mean of the classes")
    return figure


@_picture
def purity_against_yield(curves: Iterable[tuple[Array, Array, str]], marked: int, yield_name: str) -> Figure:
    """Each curve is purities, yields and a colour. Point number `marked` gets a dot."""
    figure = Figure((_HALF, 3))
    axes = figure.subplots()
    for purity, share, colour in curves:
        axes.plot(share, purity, color=colour, marker="o", markevery=[marked], markersize=5)
    axes.set(xlabel=yield_name, ylabel="purity", xlim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    lowest = min(axes.dataLim.y0, 0.95)
    axes.set_ylim(lowest - 0.03 * (1 - lowest), 1 + 0.04 * (1 - lowest))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(color="#eeeeee")
    return figure


@_picture
def learning_curves(counts: Sequence[int], accuracies: Iterable[Array], colours: Sequence[str]) -> Figure:
    """Each method's accuracies are by repeat and count. The band holds the middle half of the repeats."""
    figure = Figure((_WIDE, 4))
    axes = figure.subplots()
    for values, colour in zip(accuracies, colours, strict=True):
        axes.fill_between(counts, *np.quantile(values, [0.25, 0.75], axis=0), color=colour, alpha=0.12, lw=0)
        axes.plot(counts, values.mean(axis=0), color=colour, marker="o", markersize=4)
    axes.set(xscale="log", xlabel="labelled rows of each class", ylabel="balanced accuracy")
    axes.set_xticks(counts, map(str, counts))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(color="#eeeeee")
    return figure


@_picture
def stage(embedding: Embedding, colours: Sequence[str]) -> Figure:
    """`colours` has one for each row."""
    figure = Figure((_HALF, 2.3))
    for axes, points in zip(figure.subplots(1, 2), (embedding.pca, embedding.tsne), strict=True):
        if points is not None:
            axes.scatter(*points.T, c=colours, s=12, alpha=0.75, linewidths=0, rasterized=True)
        axes.set(xticks=[], yticks=[])
    first, second = embedding.explained
    figure.axes[0].set(xlabel=f"PC 1, {first:.0%}", ylabel=f"PC 2, {second:.0%}")
    figure.axes[1].set(xlabel="t-SNE" if embedding.tsne is not None else "too few distinct rows for t-SNE")
    return figure


@_picture
def selected_bands(rows: Rows, selections: Sequence[Array], axis_name: str) -> Figure:
    figure = Figure((_WIDE, 1.7))
    axes = figure.subplots()
    bands, counts = np.unique(np.concatenate(selections), return_counts=True)
    axes.vlines(bands, 0, counts, color=_DISTINCT[0], linewidth=1.2)
    axes.set(xlabel=axis_name, ylabel="fits that kept it", ylim=(0, 1.05 * len(selections)))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _behind(axes, rows)
    return figure


@_picture
def attention(found: Attention, rows: Rows, colours: Sequence[str], axis_name: str) -> Figure:
    """A strip for each class, since their curves would cover each other."""
    figure = Figure((_WIDE, min(0.9 + 0.45 * len(found.weights), 7)))
    axes = figure.subplots()
    for place, (number, weight) in enumerate(found.weights.items()):
        draw = axes.vlines if found.sparse else axes.fill_between
        draw(found.axis, -place, 0.9 * weight - place, color=colours[number], alpha=0.75, linewidth=1)
    axes.set(xlabel=axis_name, ylabel="weight", yticks=[])
    _behind(axes, rows)
    return figure


@_picture
def training_curves(curves: Sequence[Mapping[str, Sequence[float]]]) -> Figure:
    figure = Figure((_HALF, 2.2))
    axes = figure.subplots()
    for colour, name in zip(_DISTINCT, curves[0], strict=False):
        for number, losses in enumerate(curve[name] for curve in curves if name in curve):
            axes.plot(range(1, len(losses) + 1), losses, color=colour, alpha=0.6, label=None if number else name)
    axes.set(xlabel="epoch", ylabel="loss on the training rows", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


@_picture
def correlation(maps: Maps, axis: Array, axis_name: str) -> Figure:
    figure = Figure((_WIDE, 4.7))
    panels = figure.subplot_mosaic(
        [["synchronous", "asynchronous", "integrated"], ["diagonal"] * 3], height_ratios=[2.4, 1]
    )
    for kind, power in {"synchronous": 1, "asynchronous": 1, "integrated": 2}.items():
        values = getattr(maps, kind)
        most = max(np.abs(values).max(), 1e-6 * maps.synchronous.max() ** power) or 1  # rounding errors stay white
        mesh = panels[kind].pcolormesh(axis, axis, values.T, cmap="RdBu_r", vmin=-most, vmax=most, rasterized=True)
        panels[kind].set(title=kind, xlabel=axis_name, aspect="equal")
        figure.colorbar(mesh, shrink=0.7, ticks=[-most, 0, most], format="%.1g")
    panels["diagonal"].plot(axis, maps.synchronous.diagonal(), color=_DISTINCT[0])
    panels["diagonal"].set(xlabel=axis_name, ylabel="synchronous diagonal")
    return figure


def _behind(axes: Any, rows: Rows) -> None:
    """The mean spectrum in grey, to find one's way by."""
    twin = axes.twinx()
    twin.plot(rows.axis, rows.values.mean(axis=0), color="#999999", linewidth=0.8)
    twin.set(yticks=[])
