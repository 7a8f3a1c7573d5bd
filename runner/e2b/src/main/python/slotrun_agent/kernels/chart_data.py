"""Reads a matplotlib figure back into the chart data of E2B's clients."""

from __future__ import annotations

import math
import re
from typing import Any

Chart = dict[str, Any]


def describe(figure: Any) -> Chart:
    charts = [_describe_axes(axes) for axes in figure.get_axes() if axes.get_label() != "<colorbar>"]
    if len(charts) == 1:
        return {**charts[0], "title": charts[0]["title"] or figure.get_suptitle() or None}
    return {"type": "superchart" if charts else "unknown", "title": figure.get_suptitle() or None, "elements": charts}


def _describe_axes(axes: Any) -> Chart:
    chart = {"title": axes.get_title() or None}
    for name, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
        chart |= {f"{name}_label": label or None, f"{name}_unit": unit and unit[1]}
    for read in (_pie, _bars, _boxes, _points):
        if found := read(axes):
            return chart | found
    return chart | {"type": "unknown", "elements": []}


def _of_kind(artists: Any, kind: str) -> list[Any]:
    return [artist for artist in artists if type(artist).__name__ == kind]


def _label(artist: Any, fallback: str) -> str:
    label = artist.get_label() or "_"
    return fallback if label.startswith("_") else label


def _tick_label(axis: Any, position: float) -> str:
    """The category at a position, or else the position."""
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels())
    return next((str(label.get_text()) for at, label in ticks if abs(at - position) < 0.5), f"{position:g}")


def _pie(axes: Any) -> Chart | None:
    wedges = _of_kind(axes.patches, "Wedge")
    elements = [{"label": one.get_label(), "angle": _angle(one), "radius": one.r} for one in wedges]
    return {"type": "pie", "elements": elements} if wedges else None


def _angle(wedge: Any) -> float:
    """matplotlib divides a pie in single precision. This rounds as E2B does."""
    angle = abs(float(wedge.theta2) - float(wedge.theta1))
    return angle and float(f"{angle:.{8 - math.floor(math.log10(angle))}g}")


def _bars(axes: Any) -> Chart | None:
    elements = []
    for number, bars in enumerate(_of_kind(axes.containers, "BarContainer")):
        upright = bars.orientation != "horizontal"
        for bar, value in zip(bars.patches, bars.datavalues):
            label = _tick_label(axes.xaxis if upright else axes.yaxis, bar.get_center()[0 if upright else 1])
            elements.append({"label": label, "group": _label(bars, f"Group {number}"), "value": value})
    return {"type": "bar", "elements": elements} if elements else None


def _boxes(axes: Any) -> Chart | None:
    """matplotlib draws each as a box, two whiskers, two caps, a median and the outliers, in that order."""
    lines = [line.get_xydata().tolist() for line in axes.lines]
    elements, index = [], 0
    while index + 5 <= len(lines):
        low, high, low_cap, high_cap, median = parts = lines[index : index + 5]
        index += 1
        if any(len(part) != 2 for part in parts):
            continue
        across, along = (0, 1) if low[0][0] == low[1][0] else (1, 0)
        ends = [(low_cap, low), (high_cap, high)]
        if low[0][across] != high[1][across] or any(cap[0][along] != whisker[1][along] for cap, whisker in ends):
            continue
        index += 4
        has_outliers = index < len(lines) and axes.lines[index].get_linestyle() == "None"
        elements.append(
            {
                "label": _tick_label((axes.xaxis, axes.yaxis)[across], low[0][across]),
                "min": low[1][along],
                "first_quartile": low[0][along],
                "median": median[0][along],
                "third_quartile": high[0][along],
                "max": high[1][along],
                "outliers": [point[along] for point in lines[index]] if has_outliers else [],
            }
        )
    return {"type": "box_and_whisker", "elements": elements} if elements else None


def _points(axes: Any) -> Chart | None:
    series = [(line, line.get_xydata(), "Line") for line in axes.lines]
    series += [(dots, dots.get_offsets(), "Group") for dots in _of_kind(axes.collections, "PathCollection")]
    if not series:
        return None
    chart: Chart = {"type": "line" if any(line.get_linestyle() != "None" for line in axes.lines) else "scatter"}
    readers = []
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        scale, read = _scale(axis)
        readers.append(read)
        chart[f"{name}_scale"] = scale
        chart[f"{name}_ticks"] = [read(at) if scale == "datetime" else at for at in axis.get_ticklocs()]
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    chart["elements"] = [
        {"label": _label(artist, f"{kind} {number}"), "points": [[readers[0](x), readers[1](y)] for x, y in points]}
        for number, (artist, points, kind) in enumerate(series)
    ]
    return chart


def _scale(axis: Any) -> tuple[str, Any]:
    """The scale's name, and what turns a position into the value that the user gave."""
    from matplotlib import dates

    converter = type(axis.get_converter() if hasattr(axis, "get_converter") else axis.converter).__name__
    if "Category" in converter:
        return "categorical", lambda position: _tick_label(axis, position)
    if "Date" in converter:
        return "datetime", lambda position: dates.num2date(position).isoformat()
    return axis.get_scale(), float
