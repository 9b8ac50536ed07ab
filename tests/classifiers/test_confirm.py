"""Holding a file against its library, and what a caller learns of how a model was read."""

import subprocess
import sys

import pytest
import skops.io
import xgboost
from sklearn.neighbors import KNeighborsClassifier

import cfcheck
from cfcheck.classifiers.load import load_classifier
from cfcheck.classifiers.opaque import Opaque
from cfcheck.classifiers.provenance import Provenance
from cfcheck.classifiers.readers import xgboost as reader
from cfcheck.formula.domains import Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers import families
from tests.classifiers.test_saved import COLUMNS, SAVED

DART = SAVED / "xgboost-2.1.4/dart.json"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name, **_: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Install a stand-in for XGBoost, which runs this code when it is imported."""

    def install(code, version="3.4.0"):
        for folder in ("xgboost", f"xgboost-{version}.dist-info"):
            (tmp_path / "site" / folder).mkdir(parents=True)
        (tmp_path / "site/xgboost/__init__.py").write_text(code)
        monkeypatch.delitem(sys.modules, "xgboost")
        monkeypatch.syspath_prepend(tmp_path / "site")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    return install


def provenance_of(source, columns=COLUMNS, confirm=True, **more):
    load_classifier(source, columns, trust=False, confirm=confirm, provenance=(found := Provenance()), **more)
    return found


def notes_on(path):
    spec = cfcheck.loads(f'feature x: 0..4\nfeature grade: 1..3\nclassifier m = load("{path}")')
    return spec.ask("m", {"x": 1, "grade": 2}).notes


@pytest.mark.parametrize(
    "name", ["xgboost-1.5.2/stopped.json", "lightgbm-3.3.5/categories.txt", "catboost-0.20.2/numbered.cbm"]
)
def test_a_file_is_held_against_its_library(name):
    library = __import__(name.partition("-")[0])
    assert provenance_of(SAVED / name) == Provenance(library=f"{library.__name__} {library.__version__}")


def test_a_misreading_is_an_error_and_is_not_remembered(monkeypatch, cache):
    trees = reader._trees
    monkeypatch.setattr(reader, "_trees", lambda nodes, output, drop, *rest: trees(nodes, output, None, *rest))
    with pytest.raises(InputError, match="differently from its own library"):
        provenance_of(DART)
    assert not cache.exists()


def test_an_agreement_is_remembered_for_the_same_file_and_ties(monkeypatch, tmp_path):
    first = provenance_of(DART)

    def refuse(*arguments, **more):
        raise OSError(1, "asked again")

    monkeypatch.setattr(subprocess, "run", refuse)
    assert first.library and provenance_of(DART) == first
    (tmp_path / "m.json").write_bytes(DART.read_bytes() + b"\n")
    for other in (
        provenance_of(tmp_path / "m.json"),
        provenance_of(DART, options={"inputs": ("grade", "x")}),
        provenance_of(DART, options={"missing": 0}),
        provenance_of(DART, COLUMNS | {"x": families.grid(0, 9)}),
    ):
        assert "asked again" in other.unconfirmed and other.library is None


def test_no_cache_is_needed_and_no_module_is_taken_from_the_working_folder(cache, tmp_path, monkeypatch, capfd):
    cache.touch()
    (tmp_path / "xgboost.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    assert provenance_of(DART).library and not (tmp_path / "ran").exists()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("code", "version", "reason"),
    [
        ("import os; os.kill(os.getpid(), 9)", "3.4.0", "xgboost 3.4.0 crashed on the file"),
        ("raise OSError('no OpenMP')", "3.4.0", "xgboost 3.4.0 could not run the file: no OpenMP"),
        ("", "2.0.3", "xgboost 2.0.3 is older than the release that saved the file"),
    ],
)
def test_a_library_without_an_opinion_confirms_nothing(code, version, reason, library):
    library(code, version)
    assert provenance_of(DART) == Provenance(unconfirmed=reason, failed=True)
    assert notes_on(DART) == (f"`m` was not held against its library: {reason}",)


def test_a_library_that_is_absent_or_not_asked(monkeypatch):
    assert provenance_of(DART, confirm=False) == Provenance(unconfirmed="its library was not asked")
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert provenance_of(DART) == Provenance(unconfirmed="xgboost is not installed")
    assert notes_on(DART) == ()


def test_a_file_from_a_release_that_we_do_not_know_counts_once_that_release_agrees(monkeypatch):
    monkeypatch.setattr(reader, "NEWEST", (2, 0))
    assert provenance_of(DART, confirm=False).library == f"xgboost {xgboost.__version__}"
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match="newer than cfcheck knows, and xgboost is not installed"):
        provenance_of(DART)


def test_an_object_is_always_held_against_its_library():
    found = provenance_of(families.fitted("xgboost"), families.COLUMNS, confirm=False)
    assert found == Provenance(library=f"xgboost {xgboost.__version__}")


@pytest.mark.parametrize("make", [KNeighborsClassifier, lambda: xgboost.XGBClassifier(booster="gblinear", n_jobs=1)])
def test_an_estimator_that_no_reader_takes_falls_back_to_opaque(make):
    family, found = families.Family(make), Provenance()
    library, worlds = family.fit(), families.worlds()
    with pytest.raises(InputError, match="is not supported"):
        load_classifier(library, families.COLUMNS, trust=False)
    model = load_classifier(library, families.COLUMNS, trust=False, fallback=True, provenance=found)
    assert isinstance(model, Opaque) and "is not supported" in found.fallback and found.library is None
    assert model.predict(families.inputs(model, worlds)).tolist() == family.ask(library.predict, worlds).tolist()


def test_a_fallback_needs_trust_and_hides_no_fault_of_the_spec(tmp_path):
    skops.io.dump(families.Family(lambda: KNeighborsClassifier(algorithm="brute")).fit(), tmp_path / "m.skops")
    with pytest.raises(InputError, match=r"(?s)is not supported.*--trust"):
        provenance_of(tmp_path / "m.skops", families.COLUMNS, fallback=True)
    misspelt = families.COLUMNS | {"job": Categories(("Baker", "Clerk"))}
    with pytest.raises(InputError, match="does not know the value"):
        provenance_of(families.fitted("lightgbm, categories"), misspelt, fallback=True)
