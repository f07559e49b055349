"""The pages' tables, from the results file. What has not been measured is left out."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.accuracy import LEANS, TURNS
from benchmarks.bench import CAR_SETS, CMU, DEV_SETS, FACE_SETS, FDDB, OURS, SIGNS, SUITE, UIUC
from benchmarks.defaults import GROUPINGS
from benchmarks.markdown import grid
from benchmarks.own import BASELINE
from benchmarks.peers import PEERS, USUAL_MIN_SIZE, YUNET_ORT
from benchmarks.results import Results
from benchmarks.speed import COMPARED_MIN_SIZES

LARGE_GROUP = 90  # faces, from which a group's recall says something

TABLES: dict[str, Callable[[Results], str]] = {}  # by the name in a page's marker
_SHOWING: dict[str, list[str]] = defaultdict(list)


def _table(*sections: str) -> Callable[[Callable[[Results], str]], Callable[[Results], str]]:
    """Register a table, with the sections that it shows."""

    def register(make: Callable[[Results], str]) -> Callable[[Results], str]:
        TABLES[make.__name__] = make
        for section in sections:
            _SHOWING[section].append(make.__name__)
        return make

    return register


def showing(section: str, results: Results) -> Iterator[str]:
    return filter(None, (TABLES[name](results) for name in _SHOWING[section]))


def accuracy_of(results: Results, who: str, *keys: str) -> Any:
    return results.get("accuracy", "face", *keys) if who == OURS else results.get("peers", who, *keys)


def curve(results: Results, who: str) -> dict[str, tuple[float, float]]:
    """Milliseconds and recall on fddb-dev, at each min size where both are known."""
    recalls = accuracy_of(results, who, "by min size") or {
        str(USUAL_MIN_SIZE): accuracy_of(results, who, "recall", FDDB)
    }
    times = results.get("speed", FDDB, who) or {}
    return {size: (time, recalls[size]) for size, time in times.items() if recalls.get(size) is not None}


def _at(name: str) -> str:
    return f"{name} at {DEV_SETS[name].false or 'equal error'}"


def _ratio(one: float | None, other: float | None) -> float | None:
    return one / other if one is not None and other else None


def _cost(cost: dict[str, float]) -> str:
    return f"{cost['seconds']:.1f} s" + (f", {cost['megabytes']:,.0f} MB" if cost["megabytes"] else "")


def _text_grid(corner: str, rows: dict[str, dict[str, Any]]) -> str:
    return grid(corner, rows, {title: "" for row in rows.values() for title in row})


@_table("accuracy", "peers", "speed")
def faces(results: Results) -> str:
    rows = {
        who: {
            **{_at(name): accuracy_of(results, who, "recall", name) for name in FACE_SETS},
            "Point error": accuracy_of(results, who, "point error"),
            "ms a photo": results.get("speed", FDDB, who, str(USUAL_MIN_SIZE)),
        }
        for who in (OURS, *PEERS)
    }
    rows[f"{OURS}, `--recipe paper`"] = {_at(CMU): results.get("accuracy", "paper", "recall", CMU)}
    recalls = [_at(name) for name in FACE_SETS]
    formats = dict.fromkeys(recalls, ".1%") | {"Point error": ".3f", "ms a photo": ".2f"}
    return grid("Detector", rows, formats, {title: max if title in recalls else min for title in formats})


@_table("accuracy", "speed")
def equal_time(results: Results) -> str:
    """For each of YuNet's settings, our best that takes no longer."""
    ours, rows = curve(results, OURS), {}
    for size, (its_time, its_recall) in curve(results, YUNET_ORT).items():
        row: dict[str, Any] = {
            "Its ms": its_time,
            "Its recall": its_recall,
            "Our min size": "none is as fast",
        }
        if in_time := [(recall, time, own) for own, (time, recall) in ours.items() if time <= its_time]:
            recall, time, own = max(in_time)
            row |= {"Our min size": own, "Our ms": time, "Our recall": recall}
            row["Our lead, in points"] = 100 * (recall - its_recall)
        rows[size] = row
    formats = {"Its ms": ".2f", "Its recall": ".1%", "Our min size": "", "Our ms": ".2f", "Our recall": ".1%"}
    return grid("YuNet's min size", rows, formats | {"Our lead, in points": "+.1f"})


@_table("own", "training")
def own_objects(results: Results) -> str:
    rows = {}
    for name in SUITE:
        found, cost = results.get("own", name) or {}, results.get("training", name) or {}
        by_class = found.get("by class") or {}
        weakest = min(by_class, key=by_class.__getitem__) if by_class else None
        rows[name] = {
            **found,
            "Weakest class": weakest and f"{weakest} {by_class[weakest]:.2f}",
            "Default F1": found.get("F1"),
            "Best F1": found.get("best F1"),
            "ms a photo": found.get("ms"),
            "Times YuNet's": _ratio(found.get("ms"), found.get("YuNet ms")),
            "Training": (cost and _cost(cost)) or None,
            "Times the baseline's": _ratio(cost.get("seconds"), results.get("training", BASELINE, "seconds")),
        }
    formats = {"mAP50": ".3f", "mAP50-95": ".3f", "Weakest class": "", "Default F1": ".2f", "Best F1": ".2f"}
    formats |= {"ms a photo": ".1f", "Times YuNet's": ".2f", "Training": "", "Times the baseline's": ".1f"}
    table = grid("Set", rows, formats)
    if table and (baseline := results.get("training", BASELINE)):
        table += f"\n\nThe baseline is commit {baseline['commit']} on the road signs: {_cost(baseline)}."
    return table


@_table("own", "training", "dlib")
def one_class(results: Results) -> str:
    found = {
        f"{OURS}, {name}": (results.get("own", name) or {}) | (results.get("training", name) or {})
        for name in (UIUC, SIGNS)
    }
    found[f"dlib HOG, {SIGNS}"] = results.get("dlib") or {}
    titles = {"AP50": "mAP50", "Recall at equal error": "recall at equal error", "ms a photo": "ms"}
    titles["Training, s"] = "seconds"
    rows = {who: {title: own.get(key) for title, key in titles.items()} for who, own in found.items()}
    return grid("Trainer and set", rows, dict(zip(titles, (".3f", ".1%", ".1f", ".0f"), strict=True)))


@_table("scaling")
def scaling(results: Results) -> str:
    rows = {
        name: {
            "Photos": job["photos"],
            "Seconds": job["seconds"],
            "With ten times the photos": job["tenfold"],
            "Ratio": job["tenfold"] / job["seconds"],
        }
        for name, job in (results.get("scaling") or {}).items()
    }
    return grid(
        "Job", rows, {"Photos": ",", "Seconds": ".1f", "With ten times the photos": ".1f", "Ratio": ".1f"}
    )


@_table("portraits")
def portraits(results: Results) -> str:
    if not (whole := results.get("portraits", "all")):
        return ""
    groups = {
        f"{grouping.capitalize()}: {name.replace('_', ' ')}": group
        for grouping in GROUPINGS
        for name, group in sorted(results.get("portraits", grouping).items(), key=_youngest_first)
    }
    rows = {
        name: {"Faces": own["faces"], "Recall": own["recall"]}
        for name, own in {"All": whole, **groups}.items()
    }
    table = grid("Group", rows, {"Faces": ",", "Recall": ".1%"})
    if large := {name: own["recall"] for name, own in groups.items() if own["faces"] >= LARGE_GROUP}:
        worst = min(large, key=large.__getitem__)
        gap = 100 * (whole["recall"] - large[worst])
        table += f"\n\nOf the groups of {LARGE_GROUP} faces or more, "
        table += f"the worst ({worst}) trails the whole by {gap:.1f} points."
    return table


def _youngest_first(group: tuple[str, Any]) -> tuple[int, str]:
    """Ages read "3-9", "10-19" or "more than 70"."""
    name, _ = group
    return next((int(word) for word in name.replace("-", " ").split() if word.isdigit()), 0), name


@_table("accuracy")
def cars(results: Results) -> str:
    row = {_at(name): results.get("accuracy", "car", "recall", name) for name in CAR_SETS}
    return grid("Model", {"car": row}, dict.fromkeys(row, ".1%"))


def _by_angle(results: Results, kind: str, corner: str, angles: tuple[int, ...]) -> str:
    rows = {}
    for who, found in {
        OURS: results.get("rotation", kind),
        "YuNet": results.get("peers", YUNET_ORT, kind),
    }.items():
        if found:
            rows[who] = {f"{angle}°": found[str(angle)] for angle in angles}
            rows[who]["Points lost at worst"] = 100 * (found["0"] - min(found.values()))
    formats = {f"{angle}°": ".1%" for angle in angles}
    return grid(corner, rows, formats | {"Points lost at worst": ".1f"}, dict.fromkeys(formats, max))


@_table("rotation", "peers")
def leaning(results: Results) -> str:
    return _by_angle(results, "leaning", f"{_at(CMU)}, turned by", LEANS)


@_table("rotation", "peers")
def turned(results: Results) -> str:
    table = _by_angle(results, "turned", f"{_at(FDDB)}, turned by", (0, *TURNS))
    if ratio := results.get("rotation", "times as long"):
        table += f"\n\n`--tilt 180` takes {ratio:.1f} times as long as the default search."
    return table


@_table("defaults")
def defaults(results: Results) -> str:
    rows = {
        name: {
            "Recall": own["recall"],
            "False alarms a photo": own["false alarms"],
            "Right, at confidence 0.7 to 0.9": (
                f"{own['right near 0.8']:.0%} of {own['near 0.8']}" if own["near 0.8"] else None
            ),
            "View within 36°": own["view"],
        }
        for name, own in (results.get("defaults", "sets") or {}).items()
    }
    formats = {"Recall": ".1%", "False alarms a photo": ".3f", "Right, at confidence 0.7 to 0.9": ""}
    return grid("Set", rows, formats | {"View within 36°": ".1%"})


@_table("defaults")
def empty_photos(results: Results) -> str:
    rows = {
        title: {f"False alarms, `{model}`": ", ".join(map(str, counts)) for model, counts in own.items()}
        for title, own in (results.get("defaults", "empty") or {}).items()
    }
    return _text_grid("12-megapixel mosaics of", rows)


@_table("defaults")
def bayes(results: Results) -> str:
    rows = {
        name: {costs: f"{total['rule']:,} / {total['best']:,}" for costs, total in own["costs"].items()}
        for name, own in (results.get("defaults", "sets") or {}).items()
    }
    return _text_grid("Miss : false alarm", rows)


@_table("speed")
def speed(results: Results) -> str:
    rows = {}
    for name in (FDDB, "1 megapixel", "12 megapixels"):
        if times := results.get("speed", name):
            pairs = {
                size: (times[YUNET_ORT][str(size)], times[OURS][str(size)]) for size in COMPARED_MIN_SIZES
            }
            rows[name] = {
                f"Min size {size}": f"{its / ours:.2f}x ({ours:.2f} ms against {its:.2f})"
                for size, (its, ours) in pairs.items()
            }
    return _text_grid("Times as fast as YuNet on ONNX Runtime", rows)


@_table("speed", "startup")
def other_speeds(results: Results) -> str:
    def ratio(section: str, *keys: str, of: str, to: str) -> dict[str, float | None]:
        return {"Ratio": _ratio(results.get(section, *keys, of), results.get(section, *keys, to))}

    rows = {
        "1 thread over 2 threads, on 12 megapixels": ratio("speed", "threads", of="1", to="2"),
        "The car model over the face model, on cars-dev": ratio("speed", "cars-dev", of="car", to="face"),
        "AVX2 alone over AVX-512, on fddb-dev": ratio("speed", "vectors", of="AVX2", to="AVX-512"),
        '`detector detect` on one photo over `python -c "import numba, cv2"`': ratio(
            "startup", of="compiled", to="imports"
        ),
    }
    table = grid("Time of", rows, {"Ratio": ".2f"})
    if start := results.get("startup"):
        table += f"\n\nThat command takes {start['compiled']:.2f} s. "
        table += f"Its first run compiles, and takes {start['first']:.0f} s."
    return table


@_table("batch", "video")
def commands(results: Results) -> str:
    rows = {
        name: {
            OURS: _cost(costs[OURS]),
            "YuNet's loop": _cost(costs["YuNet"]),
            "Times as fast": f"{costs['YuNet']['seconds'] / costs[OURS]['seconds']:.2f}",
        }
        for section in ("batch", "video")
        for name, costs in (results.get(section) or {}).items()
    }
    return _text_grid("Input", rows)


def _costs(results: Results, section: str, corner: str) -> str:
    rows = results.get(section) or {}
    return _text_grid(
        corner, {name: {title: _cost(cost) for title, cost in row.items()} for name, row in rows.items()}
    )


@_table("collection")
def collection(results: Results) -> str:
    return _costs(results, "collection", "Command")


@_table("large")
def large_photos(results: Results) -> str:
    return _costs(results, "large", "`detect` on one core")


@_table()
def machines(results: Results) -> str:
    sections = defaultdict(list)
    for name, about in results.sections.items():
        sections[about["hardware"], about["software"], about["date"]].append(f"`{name}`")
    titles = "Hardware", "Software", "Date"
    return _text_grid(
        "Sections",
        {", ".join(names): dict(zip(titles, about, strict=True)) for about, names in sections.items()},
    )
