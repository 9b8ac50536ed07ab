"""The one writer of SVG. A picture has no script, style sheet or id, so a page can hold many of them inline."""

from __future__ import annotations

from cfcheck.report.markup import Markup, tag
from cfcheck.syntax.quoting import printable

GREY, SKY, BLUE, ORANGE, INK, FAINT = "#9aa3ad", "#7dbfe6", "#0072b2", "#d55e00", "#1c2329", "#55626f"


def shortened(text: str, longest: int) -> str:
    text = printable(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


class Canvas:
    """Shapes in the order in which they are painted. `style` is SVG's attributes, with `_` for `-`."""

    def __init__(self) -> None:
        self._shapes: list[Markup] = []

    def add(self, shape: str, *children: object, **style: object) -> None:
        self._shapes.append(tag(shape, *children, **style))

    def text(self, x: float, y: float, text: str, anchor: str = "start", longest: int = 80, **style: object) -> None:
        """Text that is cut short shows in full under the pointer."""
        shown = shortened(text, longest)
        whole = None if shown == printable(text) else tag("title", text)
        self.add("text", shown, whole, x=x, y=y, text_anchor=anchor, **style)

    def rect(self, x: float, y: float, width: float, height: float, fill: str, **style: object) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **style)

    def circle(self, x: float, y: float, radius: float, fill: str, **style: object) -> None:
        self.add("circle", cx=x, cy=y, r=radius, fill=fill, **style)

    def path(self, *steps: str | float, fill: str = "none", **style: object) -> None:
        """`steps` are SVG's commands, each followed by its numbers."""
        self.add("path", d=" ".join(s if isinstance(s, str) else f"{s:.1f}" for s in steps), fill=fill, **style)

    def svg(self, title: str, width: float, height: float, font_size: int = 13, margin: int = 0) -> Markup:
        """The margin lies outside `width` and `height`."""
        size = {"width": round(width) + 2 * margin, "height": round(height) + 2 * margin}
        frame = {**size, "viewBox": f"{-margin} {-margin} {size['width']} {size['height']}"}
        style = {"font_family": "system-ui, sans-serif", "font_size": font_size, "fill": INK}
        parts = tag("title", title), tag("rect", x=-margin, y=-margin, **size, fill="#fff"), self._shapes
        return tag("svg", parts, xmlns="http://www.w3.org/2000/svg", role="img", **frame, **style)
