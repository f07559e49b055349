import hashlib
import json
import pickle
from dataclasses import replace

import golden
import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import model_of, random_lookups, random_stage

import detector
from detector.cli import main
from detector.errors import ModelError
from detector.features.banks import GREY_BANK, PAPER_BANK, PATCH_BANK
from detector.model.cascade import Sizes, View
from detector.model.file import VERSION
from detector.model.lookups import BAND, COLUMN, HIGH, LOW, ROW
from detector.model.stage import BOX, Detector, Grouping, Stage

ROWS, COLUMNS = 4, 6
from_bytes = detector.Model.from_bytes


def lookups_of(count=8, **options):
    return random_lookups(np.random.default_rng(0), count, ROWS, COLUMNS, **options)


LOOKUPS = lookups_of()


def stage_of(scores=LOOKUPS, heads=None, **changes):
    return replace(
        Stage(GREY_BANK, 8, ROWS, COLUMNS, detectors=(Detector(1.5, scores, heads or {}),)), **changes
    )


def small_model(*stages, **fields):
    return model_of(
        *stages or [stage_of()], **{"views": (View("right", 72),), "training": {"seed": 4}} | fields
    )


GOOD = small_model().to_bytes()


def description_of(data):
    return json.loads(safetensors.numpy.load(data)["description"].tobytes())


def with_description(description, data=GOOD):
    """The file with this in it, and a checksum to match."""
    arrays = safetensors.numpy.load(data)
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    digest = hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays) if name != "sha256"))
    return safetensors.numpy.save(arrays | {"sha256": np.frombuffer(digest.digest(), np.uint8)})


@pytest.mark.parametrize(
    "source",
    [*golden.MODELS, model_of(random_stage(0, width=8, bound=0))],
    ids=lambda one: getattr(one, "stem", "wide"),
)
def test_a_saved_model_comes_back_the_same(source, tmp_path):
    model, path = source if isinstance(source, detector.Model) else detector.load(source), tmp_path / "m"
    model.save(path)
    loaded = detector.load(path)
    assert (loaded.to_bytes(), loaded.fingerprint) == (path.read_bytes(), model.fingerprint)
    for name in ("classes", "views", "point_names", "sizes", "tilt", "merging", "recipe", "training"):
        assert getattr(loaded, name) == getattr(model, name)
    assert (loaded.exclusion, loaded.size_gain) == (model.exclusion, model.size_gain)
    before, after = (one.detect(golden.PHOTO, min_confidence=0) for one in (model, loaded))
    assert len(before)
    np.testing.assert_equal(vars(after), vars(before))


def test_the_fingerprint_follows_the_content():
    others = small_model(stage_of(replace(LOOKUPS, tables=~LOOKUPS.tables))), small_model(slope=2.0)
    assert len({model.fingerprint for model in (small_model(), small_model(), *others)}) == 3


def test_a_loaded_model_has_its_files_fingerprint_until_it_is_changed():
    data = with_description(description_of(GOOD) | {"written by": "a later release"})
    model = from_bytes(data)
    assert model.fingerprint == safetensors.numpy.load(data)["sha256"].tobytes().hex()
    assert model.fingerprint != from_bytes(GOOD).fingerprint == small_model().fingerprint
    assert replace(model, slope=2.0).fingerprint == small_model(slope=2.0).fingerprint


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    with pytest.raises(detector.DetectorError, match=r"notes\.txt: exists, and is no model"):
        small_model().save(path)
    assert path.read_text() == "mine"
    small_model(slope=2.0).save(path, overwrite=True)
    small_model().save(path)
    assert path.read_bytes() == GOOD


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
        with_description(description_of(GOOD) | {"format": "another"}),
    ],
    ids=["empty", "xml", "pickle", "other tensors", "other format"],
)
def test_a_foreign_file_is_named_and_refused(content, tmp_path):
    (tmp_path / "other.model").write_bytes(content)
    with pytest.raises(ModelError, match=r"other\.model: not a detector model"):
        detector.load(tmp_path / "other.model")


def test_a_newer_file_asks_for_an_upgrade():
    with pytest.raises(ModelError, match=r"newer release.*Upgrade"):
        from_bytes(with_description(description_of(GOOD) | {"version": VERSION + 1, "model": "unknown"}))


def test_bands_from_a_newer_release_ask_for_an_upgrade():
    with pytest.raises(ModelError, match=r"newer release.*'colour-99'.*Upgrade"):
        from_bytes(small_model(stage_of(bank="colour-99")).to_bytes())


def test_a_head_from_a_newer_release_asks_for_an_upgrade():
    with pytest.raises(ModelError, match=r"newer release.*'depth'.*Upgrade"):
        from_bytes(small_model(stage_of(heads={"depth": (LOOKUPS,)})).to_bytes())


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
        from_bytes(small_model(stage_of(replace(LOOKUPS, coefficients=coefficients))).to_bytes())


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (small_model(stage_of(replace(LOOKUPS, tables=LOOKUPS.tables[..., :27]))), "tables"),
        (small_model(stage_of(replace(LOOKUPS, tables=LOOKUPS.tables.astype(np.int16)))), "tables"),
        (small_model(stage_of(replace(LOOKUPS, bounds=LOOKUPS.bounds[:0]))), "bounds"),
        (small_model(stage_of(lookups_of(unit=np.nan))), "units"),
        (small_model(stage_of(lookups_of(9))), "number of look-ups"),
        (small_model(stage_of(lookups_of(0))), "bounds"),
        (small_model(stage_of(lookups_of(outputs=2)), classes=("a", "b")), "scores"),
        (small_model(stage_of(heads={BOX: (LOOKUPS,)})), "box head"),
        (small_model(stage_of(detectors=())), "detectors"),
        (small_model(stage_of(rows=ROWS + 1)), "window"),
        (small_model(stage_of(width=8.0)), "width"),
        (small_model(stage_of(bank=PATCH_BANK, rows=8)), "window"),
        (small_model(stage_of(), stage_of(bank=PATCH_BANK)), "window"),
        (small_model(stage_of(), stage_of(bank=PAPER_BANK)), "bands"),
        (small_model(stage_of(), stage_of(lookups_of(width=8))), "attributes"),
        (small_model(stage_of(), stage_of(lookups_of(outputs=2)), classes=("a", "b", "c")), "scores"),
        (small_model(stage_of(), stage_of(floor=np.nan)), "floor"),
        (small_model(closing=stage_of(floor=0.0)), "floor"),
        (small_model(stage_of(second_carry=0.5)), "mirror"),
        (small_model(stage_of(), stage_of(second_carry=2.0)), "mirror"),
        (small_model(point_twins=(0,)), "points"),
        (small_model(close_up=-1.0), "sizes"),
        (replace(small_model(), stages=()), "stages"),
        (small_model(scales=10**6), "stages"),
        (small_model(classes=()), "classes"),
        (small_model(views=()), "views"),
        (small_model(point_names=("nose",)), "points"),
        (small_model(sizes=Sizes(0, 0)), "sizes"),
        (small_model(outlines=np.full((1, 4, 2), np.inf)), "outlines"),
        (small_model(slope=-1.0), "calibration"),
        (small_model(size_gain=-1.0), "calibration"),
        (small_model(exclusion=Grouping(0.0, 1.0)), "grouping"),
        (
            small_model(stage_of(), stage_of(lookups_of(outputs=3), {BOX: (lookups_of(outputs=8),)})),
            "box head",
        ),
    ],
)
def test_parts_that_do_not_fit_are_refused_despite_a_valid_checksum(model, fault):
    with pytest.raises(ModelError, match=f"bad {fault}"):
        from_bytes(model.to_bytes())


def fields_of(part):
    """Each (container, key) within JSON data, but for the free notes."""
    keys = range(len(part)) if isinstance(part, list) else part if isinstance(part, dict) else ()
    for key in keys:
        yield part, key
        if key not in ("recipe", "training"):
            yield from fields_of(part[key])


@pytest.mark.parametrize("name", ["format-1-views", "format-2", "format-2-looks"])
@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from([None, True, -1, 0, 0.5, 3, 1e30, np.nan, "x", [1], {"x": 1}]))
def test_a_wrong_value_in_any_field_is_refused_or_harmless(name, seed, value):
    data = (golden.FOLDER / f"{name}.model").read_bytes()
    description = description_of(data)
    fields = list(fields_of(description))
    container, key = fields[np.random.default_rng(seed).integers(len(fields))]
    container[key] = value
    try:
        model = from_bytes(with_description(description, data))
    except ModelError:
        return
    assert np.isfinite(model.detect(golden.PHOTO, min_size=30, min_confidence=0).xyxy).all()


def test_info_describes_a_model():
    result = CliRunner().invoke(main, ["info", str(golden.FORMAT_2)])
    lines = {" ".join(line.split()) for line in result.output.splitlines()}
    assert result.exit_code == 0
    assert {"classes green, red", "views cool, warm", "points point_1, point_2, point_3", "seed 0"} <= lines


def test_info_refuses_a_damaged_model_without_a_traceback(tmp_path):
    (tmp_path / "m").write_bytes(GOOD[:-1])
    result = CliRunner().invoke(main, ["info", str(tmp_path / "m")])
    assert (result.exit_code, "damaged" in result.stderr) == (2, True)
