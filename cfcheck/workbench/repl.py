"""Where the prompt's entries come from: a terminal, with history and completion, or a pipe."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress

import platformdirs

from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import printable
from cfcheck.workbench.session import COMMANDS, Session, is_unfinished

_LONGEST_TITLE = 30


def piped_entries() -> Iterator[str]:
    entry = ""
    for line in sys.stdin.buffer:
        entry += line.decode("utf-8-sig", errors="replace")
        if not is_unfinished(entry):
            yield entry
            entry = ""
    if entry:
        yield entry


def typed_entries(session: Session) -> Iterator[str]:
    try:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.completion import CompleteEvent, Completer, Completion
        from prompt_toolkit.document import Document
        from prompt_toolkit.history import FileHistory, History, InMemoryHistory
        from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
    except ImportError:
        raise InputError("the prompt needs prompt_toolkit", hint="run `pip install 'cfcheck[workbench]'`") from None

    class Names(Completer):
        def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
            before = document.current_line_before_cursor
            if before.startswith(":") and " " not in before:
                for name, (_usage, summary) in COMMANDS.items():
                    if name.startswith(before):
                        yield Completion(name, -len(before), display_meta=summary)
                return
            start, words = session.vocabulary.completions(before)
            for word in words:
                yield Completion(word.written, start - len(before), display_meta=word.kind)

    keys = KeyBindings()

    @keys.add("enter")
    def accept_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        # An empty line ends even an unfinished entry, so that its error is shown.
        if is_unfinished(buffer.text) and buffer.document.current_line.strip():
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    history: History = InMemoryHistory()
    with suppress(OSError):
        file = platformdirs.user_state_path("cfcheck", ensure_exists=True) / "history"
        # Entries may quote people's records.
        file.touch(mode=0o600)
        history = FileHistory(file)
    prompt = PromptSession[str](
        history=history, completer=Names(), key_bindings=keys, multiline=True, complete_while_typing=False
    )
    with suppress(EOFError):
        while True:
            try:
                entry = prompt.prompt(_title(session))
            except KeyboardInterrupt:
                continue
            yield entry


def _title(session: Session) -> str:
    title = session.focus.title
    title = title if len(title) <= _LONGEST_TITLE else title[:_LONGEST_TITLE] + "…"
    return printable(title + (f" using {session.closeness}" if session.closeness else "")) + "> "
