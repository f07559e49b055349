import numpy as np
import pytest
from synthetic import scenes

import detector
from detector.training.examples import cut_examples
from detector.training.views import AS_IS, EITHER, FLIPPED, place_in_views


def signs(count, facing="right", **fields):
    examples = cut_examples(detector.read_dataset(scenes(count, count, facing)).photos, 40, map)
    return [example._replace(**fields) for example in examples]


def placed(examples, mirror=True):
    return {group.name: group for group in place_in_views(examples, mirror, np.random.default_rng(0))}


@pytest.mark.parametrize(("mirror", "trained"), [(True, 8), (False, 15)])
def test_azimuths_make_fifteen_views(mirror, trained):
    azimuths, (sign,) = np.arange(1080) / 3, signs(1)
    groups = placed([sign._replace(azimuth=azimuth) for azimuth in azimuths], mirror).values()
    assert [group.azimuth for group in groups] == list(range(0, 24 * trained, 24))
    assert len({name for group in groups for name in (group.name, group.mirror) if name}) == 15
    assert len({member for group in groups for member in group.members}) == len(azimuths)
    for group in groups:
        shown = np.where(group.flips == FLIPPED, -1, 1) * azimuths[group.members]
        assert (abs((shown - group.azimuth + 180) % 360 - 180) <= 24).all()


def test_left_and_right_train_one_view_and_unlabelled_examples_join_by_looks():
    labelled = signs(20, view="to-right") + signs(21, "left", view="to-left")
    (group,) = placed(labelled + signs(5) + signs(6, "left")).values()
    assert (group.name, group.mirror) == ("to-right", "to-left")
    assert (
        group.flips[np.argsort(group.members)].tolist()
        == np.repeat([AS_IS, FLIPPED] * 2, [20, 21, 5, 6]).tolist()
    )


def test_without_mirroring_left_and_right_stay_apart():
    groups = placed(signs(12, view="right") + signs(13, "left", view="left"), mirror=False)
    assert {name: len(group.members) for name, group in groups.items()} == {"right": 12, "left": 13}
    assert all(group.mirror is None and (group.flips == AS_IS).all() for group in groups.values())


def test_a_name_without_a_side_is_its_own_mirror_image_and_a_rare_name_is_no_view():
    groups = placed(signs(12, view="upright") + signs(2, view="fallen"))
    assert list(groups) == ["upright"]
    assert (groups["upright"].mirror, groups["upright"].flips.tolist()) == (None, [EITHER] * 14)


def test_unlabelled_examples_are_split_by_shape_only_where_shapes_differ():
    assert len(placed(signs(90))) == 1
    groups = placed(signs(45, aspect=0.7) + signs(46, aspect=1.6)).values()
    assert [(group.aspect, len(group.members)) for group in groups] == [(0.7, 45), (1.6, 46)]


@pytest.mark.parametrize(
    ("name", "mirror"),
    [("side_right", "side_left"), ("frontRight", "frontLeft"), ("UPRIGHT", None), ("leftover", None)],
)
def test_only_whole_words_name_a_side(name, mirror):
    (view,) = place_in_views(signs(12, view=name), True, np.random.default_rng(0))
    assert (view.name, view.mirror) == (name, mirror)
