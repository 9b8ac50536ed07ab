"""HTML and SVG in which every string is text, unless `tag` made it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from html import escape
from importlib import resources

from cfcheck.syntax.quoting import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Markup(str):
    """Text that is already safe to put in a page."""


def joined(*parts: object) -> Markup:
    """Iterables are flattened, None is left out, and whatever is not `Markup` is escaped."""

    def written(part: object) -> str:
        if part is None or isinstance(part, Markup):
            return part or ""
        if isinstance(part, Iterable) and not isinstance(part, str):
            return joined(*part)
        return escape("\n".join(map(printable, str(part).split("\n"))), quote=False)

    return Markup("".join(map(written, parts)))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`name` may end in classes, as in `p.note`. An underscore in an attribute's name is a hyphen."""
    name, *classes = name.split(".")
    given = {"class": " ".join(classes) or None, **attributes}
    pairs = ((key, round(value, 1) if isinstance(value, float) else value) for key, value in given.items())
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in pairs if value is not None)
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>")


def table(header: Sequence[object], lines: Iterable[Sequence[object]], numbers: Collection[int] = ()) -> Markup:
    """The columns at the positions `numbers` are set flush right."""

    def line(name: str, cells: Sequence[object]) -> Markup:
        return tag("tr", (tag(name + ".number" * (i in numbers), cell) for i, cell in enumerate(cells)))

    return tag("div.wide", tag("table", tag("thead", line("th", header)), tag("tbody", (line("td", c) for c in lines))))


def figure(svg: str, caption: object = None) -> Markup:
    """`svg` is a picture of ours, whose text the canvas has escaped."""
    return tag("figure", Markup(svg), None if caption is None else tag("figcaption", caption))


def badge(tone: str, words: str) -> Markup:
    return tag(f"span.badge.{tone}", words)


def page(title: str, *body: object) -> str:
    """A whole document, which runs no script and fetches nothing."""
    head = (
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        tag("title", title),
        tag("style", Markup(resources.files("cfcheck.report").joinpath("style.css").read_text(encoding="utf-8"))),
    )
    return f"<!DOCTYPE html>\n{tag('html', tag('head', head), tag('body', tag('main', body)), lang='en')}\n"
