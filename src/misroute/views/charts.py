"""A chart as inline SVG. The page's style sheet gives it its colours."""

import math
from xml.etree import ElementTree

import leather
from markupsafe import Markup

from misroute.views.model import Chart

_WIDTH, _HEIGHT = 560, 250
_LABELS = 4  # along the bottom


def as_svg(chart: Chart) -> Markup:
    last = len(chart.items) - 1
    points = []
    for position, (_, value) in enumerate(chart.items):
        points.append((position / max(last, 1), value))
    drawing = leather.Chart()
    if last:
        drawing.add_line(points)
    else:
        drawing.add_dots(points)
    labelled = sorted({round(last * step / (_LABELS - 1)) for step in range(_LABELS)})
    drawing.add_x_scale(0, 1)
    drawing.add_x_axis(
        ticks=[points[position][0] for position in labelled],
        tick_formatter=lambda _, index, __: chart.items[labelled[index]][0],
    )
    ticks = _ticks(chart)
    unit = "%" if chart.is_percent else ""
    drawing.add_y_scale(ticks[0], ticks[-1])
    drawing.add_y_axis(ticks=ticks, tick_formatter=lambda value, *_: f"{value:,}{unit}")

    attributes = {"viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "role": "img", "aria-label": chart.caption}
    svg = ElementTree.Element("svg", attributes)
    svg.append(drawing.to_svg_group(_WIDTH, _HEIGHT))
    return Markup(ElementTree.tostring(svg, encoding="unicode"))  # which escapes every text


def _ticks(chart: Chart) -> list[int]:
    """Returns round values that enclose the chart's. Counts start at zero."""
    values = [value for _, value in chart.items]
    low, high = 0.0, max(values)
    if chart.is_percent:
        low, high = max(min(values) - 2, 0), min(high + 2, 100)
    rough = max((high - low) / 5, 1)
    magnitude = 10 ** math.floor(math.log10(rough))
    step = next(magnitude * each for each in (1, 2, 5, 10) if magnitude * each >= rough)
    return [step * each for each in range(math.floor(low / step), math.ceil(high / step) + 1)]
