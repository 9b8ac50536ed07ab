import json
import pickle
import re
import subprocess
import sys
import threading
from importlib import resources
from pathlib import Path

import pytest

from cfcheck.syntax.parser import STATEMENTS


class Editor:
    def __init__(self, process, folder):
        self.process, self.folder, self.uri = process, folder, (folder / "a.cf").as_uri()
        self.request("initialize", capabilities={}, processId=None)

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, wanted):
        while True:
            headers = b"".join(iter(lambda: self.process.stdout.readline().strip(), b""))
            message = json.loads(self.process.stdout.read(int(re.search(rb"Length: (\d+)", headers)[1])))
            if wanted(message):
                return message

    def request(self, method, **params):
        self.send(id=1, method=method, params=params)
        return self.receive(lambda message: "id" in message)["result"]

    def diagnostics(self, method, document, **params):
        self.send(method=f"textDocument/{method}", params={"textDocument": {"uri": self.uri, **document}, **params})
        return self.receive(lambda message: "Diagnostics" in message.get("method", ""))["params"]["diagnostics"]

    def open(self, text):
        return self.diagnostics("didOpen", {"text": text, "version": 1, "languageId": "cf"})

    def change(self, text):
        return self.diagnostics("didChange", {"version": 2}, contentChanges=[{"text": text}])

    def at(self, method, line, character):
        position = {"line": line, "character": character}
        return self.request(f"textDocument/{method}", textDocument={"uri": self.uri}, position=position)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    (folder / "d.csv").write_text("hours-per-week,sex\n10,female\n40,not known\n")
    command = [sys.executable, "-c", "from cfcheck.cli import main; main()", "lsp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        yield (editor := Editor(process, folder))
        editor.request("shutdown")
        editor.send(method="exit")
        assert process.wait() == 0
        watchdog.cancel()


def start(item):
    return item["range"]["start"]["line"], item["range"]["start"]["character"]


def test_diagnostics_count_columns_as_the_editor_does(editor):
    found = editor.open('data d = "d.csv"\r\ncheck "😀": sx = female\r\ncheck: sex != sex')
    assert [(start(item), item["severity"]) for item in found] == [((1, 12), 1), ((2, 7), 2)]
    assert "did you mean `sex`" in found[0]["message"]
    assert editor.change('data d = "d.csv"\ncheck: true') == []
    assert editor.diagnostics("didClose", {}) == []


def test_a_fault_in_a_table_is_shown_at_its_name(editor):
    (editor.folder / "ragged.csv").write_text("a,b\n1,2\n3\n4,5\n")
    (found,) = editor.open('\ndata d = "ragged.csv"')
    assert (start(found), "ragged.csv:3" in found["message"]) == ((1, 9), True)


def test_completion_works_while_the_text_is_unfinished(editor):
    editor.open('data d = "d.csv"')
    assert editor.change('data d = "d.csv"\ncheck: hou and sex = \nshow: neare')
    for line, character, expected in [(1, 10, ["`hours-per-week`"]), (1, 21, ["female", '"not known"'])]:
        assert [item["textEdit"]["newText"] for item in editor.at("completion", line, character)] == expected
    assert "nearest" in [item["label"] for item in editor.at("completion", 2, 11)]


def test_hover_definition_and_formatting(editor):
    editor.open('data d = "d.csv"\ndefine long=`hours-per-week` > 20\ncheck at d: long □→ long')
    assert editor.at("hover", 1, 15)["contents"]["value"] == "feature `hours-per-week` : 10..40"
    assert "every closest world" in editor.at("hover", 2, 18)["contents"]["value"]
    assert editor.at("hover", 9, 9) is None
    assert start(editor.at("definition", 2, 13)) == (1, 7)
    options = {"tabSize": 2, "insertSpaces": True}
    (edit,) = editor.request("textDocument/formatting", textDocument={"uri": editor.uri}, options=options)
    assert "define long = `hours" in edit["newText"]


def test_a_pickle_is_never_loaded_and_columns_still_complete(editor):
    class Marks:
        def __reduce__(self):
            return Path.touch, (editor.folder / "ran",)

    (editor.folder / "m.pkl").write_bytes(pickle.dumps(Marks()))
    (found,) = editor.open('data d = "d.csv"\nclassifier c = load("m.pkl")\ncheck: sex = female')
    assert (found["severity"], (editor.folder / "ran").exists()) == (3, False)
    assert "sex" in [item["label"] for item in editor.at("completion", 2, 9)]


def test_the_textmate_grammar_knows_every_statement_and_arrow():
    text = resources.files("cfcheck.grammar").joinpath("cf.tmLanguage.json").read_text(encoding="utf-8")
    patterns = [re.compile(rule["match"]) for rule in json.loads(text)["patterns"] if "match" in rule]

    def first_match(line):
        return next(match[0] for pattern in patterns if (match := pattern.match(line)))

    for word in [*STATEMENTS, "[]->", "◇→", "<->", "|=", "70%", "`a b`"]:
        assert first_match(f"{word} x").startswith(word)


def test_possible_values_and_the_options_of_load_are_known(editor):
    assert editor.open("feature u : real 0..1 special {-7} or missing\ncheck: u = 0.5") == []
    assert editor.at("hover", 1, 7)["contents"]["value"] == "feature u : real 0..1 special {-7} or missing"
    assert "every number" in editor.at("hover", 0, 13)["contents"]["value"]
    editor.change('classifier c = load("m.json", reco')
    assert [item["label"] for item in editor.at("completion", 0, 34)] == ["recorded"]
