import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from synthetic import random_lookups, scenes

import detector
from detector.cli import main
from detector.engine.lookups import BAND, COLUMN, HIGH, LOW, ROW
from detector.engine.stage import Stage, View
from detector.errors import ModelError
from detector.modelfile import VERSION, from_bytes, to_bytes

FORMAT_1 = Path(__file__).with_name("models") / "format-1.model"
ROWS, COLUMNS = 4, 6
LOOKUPS = random_lookups(np.random.default_rng(0), 8, ROWS, COLUMNS)


def model_of(lookups=LOOKUPS, **changes):
    stage = Stage("default", 8, ROWS, COLUMNS, (View("right", 1.5, lookups, "left", 72),))
    return detector.Model("sign", (replace(stage, **changes),), 3, 12, 0.7, -2, 1.5, {"seed": 4})


GOOD = to_bytes(model_of())


def with_description(**changes):
    arrays = safetensors.numpy.load(GOOD)
    head = json.loads(arrays["description"].tobytes()) | changes
    return safetensors.numpy.save(
        arrays | {"description": np.frombuffer(json.dumps(head).encode(), np.uint8)}
    )


@pytest.mark.parametrize("width", [4, 8])
def test_a_saved_model_comes_back_the_same(width, tmp_path):
    model, path = model_of(random_lookups(np.random.default_rng(1), 8, ROWS, COLUMNS, width)), tmp_path / "m"
    model.save(path)
    loaded, image = detector.load(path), scenes(0, 1)[0][0]
    assert (to_bytes(loaded), loaded.fingerprint) == (path.read_bytes(), model.fingerprint)
    assert (loaded.label, loaded.view_names, loaded.training) == ("sign", ("right", "left"), {"seed": 4})
    before, after = (one.detect(image, min_confidence=0) for one in (model, loaded))
    assert len(before)
    np.testing.assert_equal(vars(after), vars(before))


def test_the_fingerprint_follows_the_content():
    assert model_of(replace(LOOKUPS, tables=~LOOKUPS.tables)).fingerprint != model_of().fingerprint


def test_a_format_1_model_still_opens_and_detects():
    assert detector.evaluate(scenes(1, 20), detector.load(FORMAT_1)).ap >= 0.9


@given(st.integers(0, len(GOOD) - 1))
def test_a_file_cut_anywhere_is_refused(length):
    with pytest.raises(ModelError, match="cut short"):
        from_bytes(GOOD[:length])


def test_a_change_to_any_byte_is_refused():
    for place in range(len(GOOD)):
        damaged = bytearray(GOOD)
        damaged[place] ^= 1 << place % 8
        with pytest.raises(ModelError):
            from_bytes(bytes(damaged))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<opencv_storage></opencv_storage>",
        pickle.dumps({"label": "face"}),
        safetensors.numpy.save({"weight": np.ones(3)}),
        with_description(format="another"),
    ],
    ids=["empty", "xml", "pickle", "other tensors", "other format"],
)
def test_a_foreign_file_is_named_and_refused(content, tmp_path):
    (tmp_path / "other.model").write_bytes(content)
    with pytest.raises(ModelError, match=r"other\.model: not a detector model"):
        detector.load(tmp_path / "other.model")


def test_a_newer_file_asks_for_an_upgrade():
    with pytest.raises(ModelError, match=r"newer release.*Upgrade"):
        from_bytes(with_description(version=VERSION + 1, model="unknown"))


def test_a_missing_file_lists_the_shipped_models():
    with pytest.raises(ModelError, match=r"fase: no such model file.*car, face"):
        detector.load("fase")


@pytest.mark.parametrize(
    ("part", "value"), [(BAND, 200), (ROW, ROWS), (COLUMN, COLUMNS), (LOW, 17), (HIGH, 17)]
)
def test_a_coefficient_out_of_range_is_refused_despite_a_valid_checksum(part, value):
    coefficients = LOOKUPS.coefficients.copy()
    coefficients[-1, -1, part] = value
    with pytest.raises(ModelError, match=r"coefficient place|quantizer"):
        from_bytes(to_bytes(model_of(replace(LOOKUPS, coefficients=coefficients))))


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (model_of(replace(LOOKUPS, tables=LOOKUPS.tables[:, :27])), "tables"),
        (model_of(replace(LOOKUPS, tables=LOOKUPS.tables.astype(np.int16))), "tables"),
        (model_of(replace(LOOKUPS, bounds=LOOKUPS.bounds[:0])), "bounds"),
        (model_of(replace(LOOKUPS, unit=float("nan"))), "unit"),
        (model_of(random_lookups(np.random.default_rng(0), 9, ROWS, COLUMNS)), "number of look-ups"),
        (model_of(corrections=(LOOKUPS,)), "corrections"),
        (model_of(trained=()), "views"),
        (model_of(bank="unknown"), "bands"),
        (model_of(rows=ROWS + 1), "window"),
        (replace(model_of(), stages=()), "stages"),
        (replace(model_of(), scales=10**6), "stages"),
    ],
)
def test_parts_that_do_not_fit_are_refused_despite_a_valid_checksum(model, fault):
    with pytest.raises(ModelError, match=f"bad {fault}"):
        from_bytes(to_bytes(model))


def test_info_describes_a_model(tmp_path):
    model_of().save(tmp_path / "m")
    result = CliRunner().invoke(main, ["info", str(tmp_path / "m")])
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    assert result.exit_code == 0
    assert {"class sign", "left box 1.50:1, 8 look-ups, azimuth 288, mirrored", "seed 4"} <= set(lines)
    assert "12x8 window" in result.output


def test_info_refuses_a_damaged_model_without_a_traceback(tmp_path):
    (tmp_path / "m").write_bytes(GOOD[:-1])
    result = CliRunner().invoke(main, ["info", str(tmp_path / "m")])
    assert (result.exit_code, "damaged" in result.stderr) == (2, True)
