"""What the prompt remembers, and what it does with each entry."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lark

import cfcheck
from cfcheck.formula.printer import world_text
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec import groups
from cfcheck.spec.queries import Query
from cfcheck.spec.statements import QUERIES
from cfcheck.spec.verdict import Verdict
from cfcheck.syntax.parser import STATEMENTS, grammar, parse
from cfcheck.syntax.quoting import quote_name, unquote
from cfcheck.syntax.tree import Node, Source
from cfcheck.workbench.outline import declarations, declared_names
from cfcheck.workbench.saving import create_text, written_path
from cfcheck.workbench.vocabulary import Vocabulary, token_at

Replies = Iterator[Verdict | str]

_SOURCE = "<input>"
COMMANDS = {
    ":at": ("[TARGET]", "move the focal point to a world or a group, or say where it is"),
    ":set": ("FEATURE: VALUE, …", "change some of the focal world's values"),
    ":go": ("FORMULA", "move to the first of the nearest worlds where the formula is true"),
    ":back": ("", "return to the focal point before"),
    ":using": ("[CLOSENESS]", "choose a closeness, or return to the default"),
    ":names": ("", "list the features and everything declared"),
    ":check": ("[TEXT]", "run the file's queries, or those whose label holds the text"),
    ":reload": ("", "read the spec, its data and its models again"),
    ":save": ("FILE", "write what was declared and asked here as a new spec"),
    ":help": ("[WORD]", "explain a name or a function, or list these commands"),
    ":quit": ("", "leave"),
}


@dataclass(frozen=True)
class Focus:
    """A target as a spec writes it, and its short form for the prompt."""

    target: str
    title: str


class Session:
    def __init__(self, path: Path | None, *, trust: bool, timeout: float, strict: bool) -> None:
        self.path, self.trust, self.timeout, self.strict = path, trust, timeout, strict
        self.trail = [Focus("all", "all")]
        self.closeness: str | None = None
        self.asked: list[str] = []
        self.ended = False
        if path:
            # Read first on its own, so that a fault in its name is not blamed on a line that nobody typed.
            Source.read(path)
        self._load([])

    @property
    def focus(self) -> Focus:
        return self.trail[-1]

    def enter(self, entry: str) -> Replies:
        """A command, statements, or terms to take at the focal point. Bad input raises, and changes nothing."""
        entry = entry.strip()
        if entry.startswith(":"):
            name, argument = [*entry.split(maxsplit=1), ""][:2]
            if name not in COMMANDS and name != ":q":
                raise InputError(f"there is no command `{name}`", hint=did_you_mean(name, COMMANDS) or "see :help")
            if not argument and COMMANDS.get(name, ("",))[0][:1].isalpha():
                raise InputError(f"write `{name} {COMMANDS[name][0]}`")
            command: Callable[[str], Replies | None] = getattr(self, "_quit" if name == ":q" else f"_{name[1:]}")
            yield from command(argument) or ()
        elif _rule_for(entry) == "terms":
            query = self.spec.query(entry, self.focus.target, using=self.closeness)
            using = f" using {quote_name(self.closeness)}" if self.closeness else ""
            yield self._run(query, f"{query.verb} at {self.focus.target}{using}: {entry}")
        else:
            statements = parse(Source(_SOURCE, entry)).children
            if new := [statement for statement in statements if statement.kind not in QUERIES]:
                names = {name.text for statement in new for name in declared_names(statement)}
                kept = [old for old in self.declared if names.isdisjoint(n.text for n in declared_names(old))]
                self._load(kept + new)
            for node in statements:
                if node.kind in QUERIES:
                    yield self._run(Query.of(node, self.spec.context), node.written)

    def _load(self, declared: list[Node]) -> None:
        self.spec = cfcheck.loads(self._text(declared, Path()), name=_SOURCE, trust=self.trust)
        self.declared = declared
        self.vocabulary = Vocabulary(declarations(parse(self.spec.source)), self.spec.context)

    def _text(self, declared: list[Node], folder: Path) -> str:
        included = [f"include {written_path(self.path, folder)}"] if self.path else []
        return "".join(f"{line}\n" for line in [*included, *(_moved(statement, folder) for statement in declared)])

    def _run(self, query: Query, written: str) -> Verdict:
        verdict = query.run(self.timeout, self.strict)
        if verdict.errors:
            raise InputError.of(verdict.errors)
        self.asked.append(written)
        return verdict

    def _move(self, target: str, title: str) -> Replies:
        self.spec.target(target.removeprefix("each "))
        self.trail.append(Focus(target, title))
        return self._at("")

    def _world(self) -> str | None:
        """The focal world's values, or None if the focal point is a group."""
        context = self.spec.context
        base, condition = parse(Source(_SOURCE, self.focus.target.removeprefix("each ")), "target").children
        if condition or base.kind == "call" or (base.kind == "name" and base.text not in context.of_kind("world")):
            return None
        return world_text(context.space.world(groups.world(base, context).codes[0]))

    def _require_a_world(self) -> None:
        if not self._world():
            raise InputError("the focal point is not a single world", hint="move to one with :at")

    def _at(self, target: str) -> Replies:
        if target:
            # A comment would swallow whatever is written after the target.
            last = token_at(target, len(target))
            target = " ".join(target[: last.start() if last and last[0].startswith("#") else None].splitlines()).strip()
            yield from self._move(target, target)
        else:
            yield f"at {self._world() or self.focus.target}"

    def _set(self, changes: str) -> Replies:
        self._require_a_world()
        record = changes if changes.startswith("{") else f"{{{changes}}}"
        return self._move(f"{self.focus.target} with {record}", self.focus.title + "'")

    def _go(self, goal: str) -> Replies:
        self._require_a_world()
        verdict = self.spec.ask(f"nearest({goal})", self.focus.target, using=self.closeness, timeout=self.timeout)
        yield verdict
        for world in verdict.value.worlds[:1] if verdict else ():
            yield from self._move(world_text(world), self.focus.title + "'")

    def _back(self, _: str) -> Replies:
        del self.trail[max(1, len(self.trail) - 1) :]
        return self._at("")

    def _using(self, name: str) -> None:
        known = self.spec.context.of_kind("closeness")
        if name and unquote(name) not in known:
            raise InputError(f"`{name}` is not a declared closeness", hint=did_you_mean(name, known))
        self.closeness = unquote(name) if name else None

    def _names(self, _: str) -> Replies:
        details = (word.detail for word in self.vocabulary.own.values() if word.kind not in ("label", "column"))
        for detail in details:
            first, *rest = detail.splitlines()
            yield first + " …" * bool(rest)

    def _check(self, text: str) -> Replies:
        written = parse(Source.read(self.path)).children if self.path else ()
        queries = [Query.of(node, self.spec.context) for node in written if node.kind in QUERIES]
        if not (chosen := [query for query in queries if query.mentions(text)]):
            raise InputError("no query matches" if text else "there is no query to run")
        return (query.run(self.timeout, self.strict) for query in chosen)

    def _reload(self, _: str) -> None:
        self._load(self.declared)

    def _save(self, file: str) -> Replies:
        path = Path(unquote(file)).expanduser()
        create_text(path, self._text(self.declared, path.parent) + "".join(f"{query}\n" for query in self.asked))
        yield f"wrote {path}"

    def _help(self, name: str) -> Replies:
        if not name:
            yield "Enter a formula or other terms to take them at the focal point, or any statement of a spec."
            yield from (f"  {f'{command} {usage}':<24}{summary}" for command, (usage, summary) in COMMANDS.items())
        elif word := self.vocabulary.lookup(unquote(name)):
            yield from f"{word.detail}\n{word.summary}".strip().splitlines()
        else:
            raise InputError(f"unknown name `{name}`", hint=did_you_mean(name, self.vocabulary.own))

    def _quit(self, _: str) -> None:
        self.ended = True


def is_unfinished(entry: str) -> bool:
    """Whether the entry is right so far, but needs another line."""
    return not entry.lstrip().startswith(":") and _fate(entry, _rule_for(entry)) == "unfinished"


def _rule_for(entry: str) -> str:
    """`group = 2` is a formula about a column, though it starts like a statement."""
    first = token_at(entry.lstrip(), 0)
    like_a_statement = not entry.strip() or (first and (first[0] in STATEMENTS or first[0].startswith("#")))
    return "spec" if like_a_statement and _fate(entry, "terms") != "whole" else "terms"


def _fate(entry: str, rule: str) -> str:
    try:
        grammar().parse(entry, rule)
    except lark.UnexpectedInput as error:
        return "unfinished" if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END" else "wrong"
    return "whole"


def _moved(statement: Node, folder: Path) -> str:
    """The statement, with the file that it names relative to `folder`."""
    calls = (node for node in statement.walk() if node.callee in ("load", "network"))
    holder = statement if statement.kind in ("data", "include") else next(calls, None)
    text = statement.source.text
    for path in [node for node in holder.children if node.kind == "string"][:1] if holder else ():
        before, after = text[statement.start : path.start], text[path.end : statement.end]
        return before + written_path(Path(path.text), folder) + after
    return statement.written
