"""The robust example passes on its first rows, and a listing with ONNX Runtime confirms the radii."""

import math
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import cfcheck

EXAMPLE = Path(__file__).parents[2] / "examples" / "robust"
ROWS = 8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robust")
    runpy.run_path(str(EXAMPLE / "train.py"))["main"](folder / "out")
    table = folder / "out" / "tumours.csv"
    table.write_text("\n".join(table.read_text().splitlines()[: ROWS + 1]))
    shutil.copy(EXAMPLE / "robust.cf", folder)
    return folder


@pytest.fixture(scope="module")
def spec(folder):
    return cfcheck.load(folder / "robust.cf")


def test_every_query_passes_and_the_robust_network_follows_transport_more(spec):
    verdicts = spec.check()
    assert [str(verdict) for verdict in verdicts if not verdict] == []
    robust, ordinary = verdicts[-1].value
    assert robust > ordinary


@pytest.mark.parametrize("name", ["robust", "ordinary"])
def test_the_radius_is_what_a_listing_finds(folder, spec, name):
    session = onnxruntime.InferenceSession(folder / "out" / f"{name}.onnx")

    def malignant(rows):
        return session.run(None, {part.name: rows[:, [i]] for i, part in enumerate(session.get_inputs())})[0][:, 0] > 0

    tumour = np.loadtxt(folder / "out" / "tumours.csv", delimiter=",", skiprows=1)[0, :4]
    around = np.clip(tumour + np.indices([21] * 4).reshape(4, -1).T - 10, 0, 100)
    radius = math.sqrt(((around - tumour) ** 2).sum(axis=1)[malignant(around) != malignant(tumour[None, :])].min())
    assert radius <= 10
    assert spec.ask(f"distance({name} != old({name}))", 0).value == pytest.approx(radius, abs=1e-12)
