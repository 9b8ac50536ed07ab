"""A language server: diagnostics, completion, hover, definitions and formatting."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from cfcheck.runtime import clock
from cfcheck.runtime.errors import Diagnostic, InputError, Place
from cfcheck.spec.context import Context, Supplies
from cfcheck.syntax.quoting import unquote
from cfcheck.syntax.tree import Node, Source
from cfcheck.workbench.formatter import format_spec
from cfcheck.workbench.outline import Declaration, declarations, statements
from cfcheck.workbench.review import Review, review
from cfcheck.workbench.vocabulary import Vocabulary, token_at

_PAUSE_SECONDS = 0.25
_LOAD_SECONDS = 20

_Kind = lsp.CompletionItemKind
_KINDS = {"keyword": _Kind.Keyword, "function": _Kind.Function, "feature": _Kind.Field, "value": _Kind.EnumMember}


@dataclass(frozen=True)
class _Known:
    """The names of a document when it last parsed, since it rarely does while it is being typed."""

    declared: dict[str, Declaration] = field(default_factory=dict)
    vocabulary: Vocabulary = field(default_factory=lambda: Vocabulary({}, None))


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("cfcheck", version("cfcheck"), lsp.TextDocumentSyncKind.Full)
        self.known: dict[str, _Known] = {}
        # One load at a time, and off the loop, so that completion answers while a large table is read.
        self.loader = ThreadPoolExecutor(1)
        self.loading = asyncio.Lock()

    def source(self, uri: str) -> Source:
        path = Path(to_fs_path(uri) or "untitled.cf")
        text = self.workspace.get_text_document(uri).source.replace("\r\n", "\n").replace("\r", "\n")
        return Source(str(path), " " + text[1:] if text.startswith("\ufeff") else text, path.parent)

    def line_and_column(self, uri: str, position: lsp.Position) -> tuple[str, int]:
        lines = self.source(uri).text.split("\n")
        line = lines[position.line] if position.line < len(lines) else ""
        codec = self.workspace.position_codec
        return line, codec.position_from_client_units([line], lsp.Position(0, position.character)).character

    def span(self, number: int, line: str, start: int, end: int) -> lsp.Range:
        units = self.workspace.position_codec.client_num_units
        return lsp.Range(lsp.Position(number, units(line[:start])), lsp.Position(number, units(line[:end])))

    def range(self, place: Place) -> lsp.Range:
        start = max(place.column - 1, 0)
        return self.span(max(place.line - 1, 0), place.text, start, start + place.width)

    def name_at(self, uri: str, position: lsp.Position) -> str:
        token = token_at(*self.line_and_column(uri, position))
        return unquote(token[0]) if token and token[0][0] not in '"#' else ""


server = Server()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
async def diagnose(params: lsp.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    if uri not in server.workspace.text_documents:
        return
    source = server.source(uri)

    def is_current() -> bool:
        return uri in server.workspace.text_documents and server.source(uri).text == source.text

    if isinstance(params, lsp.DidChangeTextDocumentParams):
        await asyncio.sleep(_PAUSE_SECONDS)
    async with server.loading:
        if not is_current():
            return
        found, known = await asyncio.get_running_loop().run_in_executor(server.loader, _study, source)
    if known:
        server.known[uri] = known
    if is_current():
        diagnostics = [_diagnostic(error, source, found.tree, lsp.DiagnosticSeverity.Error) for error in found.errors]
        diagnostics += [_diagnostic(note, source, None, lsp.DiagnosticSeverity.Warning) for note in found.warnings]
        server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics))


def _study(source: Source) -> tuple[Review, _Known | None]:
    with clock.TimeLimit(_LOAD_SECONDS):
        found = review(source, read_files=True)
        if not found.tree:
            return found, None
        context, declared = found.context, declarations(found.tree)
        # The columns are worth completing even when the model cannot be loaded.
        with suppress(InputError):
            plain = [statement for statement in statements(found.tree) if statement.kind in ("feature", "data")]
            context = context or Context(plain, Supplies())
        return found, _Known(declared, Vocabulary(declared, context))


def _diagnostic(found: Diagnostic, source: Source, tree: Node | None, level: lsp.DiagnosticSeverity) -> lsp.Diagnostic:
    place, message = found.place or Place(source.name), "\n".join(filter(None, [found.message, found.hint]))
    if place.file != source.name:
        # A fault in a table or an included file is shown where the spec names that file.
        strings = [node for node in tree.walk() if node.kind == "string"] if tree else []
        naming = (node.place for node in strings if str(source.folder / node.text) == place.file)
        place, message = next(naming, Place(source.name)), f"{place}: {message}"
    if "--trust" in (found.hint or ""):
        level = lsp.DiagnosticSeverity.Information
        message = f"{found.message}\nThe editor does not load it, so the names in queries are not checked."
    return lsp.Diagnostic(server.range(place), message, level, source="cfcheck")


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def forget(params: lsp.DidCloseTextDocumentParams) -> None:
    server.known.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["`"]))
def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    uri = params.text_document.uri
    line, column = server.line_and_column(uri, params.position)
    start, words = server.known.get(uri, _Known()).vocabulary.completions(line[:column])
    # Editors close a quote as soon as it is opened.
    closed = start < column and line[start] in '`"' and line[column : column + 1] == line[start]
    replaced = server.span(params.position.line, line, start, column + closed)
    return [
        lsp.CompletionItem(
            word.written,
            kind=_KINDS.get(word.kind, _Kind.Variable),
            detail=word.detail.partition("\n")[0],
            documentation=word.summary or None,
            filter_text=line[start:column] + unquote(word.written)[len(line[start:column].lstrip('`"')) :],
            text_edit=lsp.TextEdit(replaced, word.written),
        )
        for word in words
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    uri = params.text_document.uri
    word = server.known.get(uri, _Known()).vocabulary.lookup(server.name_at(uri, params.position))
    if not word or (word.kind == "keyword" and not word.summary):
        return None
    # Plain text, since a table's names and values are not Markdown.
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, f"{word.detail}\n\n{word.summary}".strip()))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    uri = params.text_document.uri
    declared = server.known.get(uri, _Known()).declared.get(server.name_at(uri, params.position))
    if not declared:
        return None
    place = declared.name.place
    here = place.file == server.source(uri).name
    return lsp.Location(uri if here else Path(place.file).resolve().as_uri(), server.range(place))


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    source = server.source(params.text_document.uri)
    try:
        text = format_spec(source)
    except InputError:
        return None
    everything = lsp.Range(lsp.Position(0, 0), lsp.Position(source.text.count("\n") + 1, 0))
    return [] if text == source.text else [lsp.TextEdit(everything, text)]
