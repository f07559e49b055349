"""An explanation drawn as one picture."""

import textwrap
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

import cv2
import numpy as np
import pywt
from PIL import Image, ImageDraw, ImageOps

from detector.drawing import as_image, draw
from detector.explanation.evidence import POSE_BAND, Evidence
from detector.explanation.fate import Fate
from detector.explanation.overview import SIDE, Overview
from detector.explanation.panels import GAP, SMALL_FONT, captioned, flow
from detector.features.bands import OF_COLOUR
from detector.features.filters import STEPS
from detector.results.detections import Detections

MOST_DETECTIONS = 24
_WIDTH = 3 * SIDE + 2 * GAP
_LINE_LETTERS = 160  # that fit in that width
_WINDOW = 176  # pixels of a window's height
_NAME, _BAR, _BAR_ROW = 130, 70, 16  # pixels: the width of a bar's name and number, its length, and its row
_NAME_LETTERS, _MOST_BARS = 17, 15
_FOR, _AGAINST, _FAINT, _MARK = (214, 60, 32), (36, 104, 200), (150, 150, 150), (255, 0, 255)


def figure(seen: Overview, found: Detections, evidence: Sequence[Evidence], fate: Fate | None) -> Image.Image:
    top_row = [
        captioned(_photo(seen, found, fate), f"Detections: {len(found)}"),
        captioned(_wavelet_pyramid(seen.grey), "Three levels of the 5/3 wavelet"),
        _ratio_map(seen.ratios),
    ]
    parts = [flow(top_row, _WIDTH)]
    if fate:
        card = _card(fate.evidence, "Its evidence") if fate.evidence else Image.new("L", (0, 0))
        parts.append(captioned(card, textwrap.fill(str(fate), _LINE_LETTERS)))
    bands = [
        captioned(Image.fromarray(band * (255 // (STEPS - 1))), name, SMALL_FONT)
        for name, band in seen.bands.items()
    ]
    parts.append(
        captioned(flow(bands, _WIDTH, GAP // 2), f"The bands that the model reads, in {STEPS} steps")
    )
    if shown := evidence[:MOST_DETECTIONS]:
        cards = [_card(own, _title(found[index])) for index, own in enumerate(shown)]
        text = "Evidence for (red) and against (blue) by place, and the scores (grey: rejected early)"
        text += f", for the best {len(shown)}" if len(shown) < len(found) else ""
        parts.append(captioned(flow(cards, _WIDTH, 2 * GAP), text))
    return ImageOps.expand(flow(parts, width=0), GAP, "white")


def _photo(seen: Overview, found: Detections, fate: Fate | None) -> Image.Image:
    resized = replace(found, xyxy=found.xyxy * seen.zoom, keypoints=found.keypoints * seen.zoom)
    photo = as_image(draw(seen.rgb[..., ::-1], resized))
    if fate:
        pen, (x, y), arm = ImageDraw.Draw(photo), np.multiply(fate.point, seen.zoom), GAP / 2
        pen.line([(x - arm, y), (x + arm, y), (x, y), (x, y - arm), (x, y + arm)], _MARK)
        if fate.xyxy is not None:
            pen.rectangle((fate.xyxy * seen.zoom).tolist(), outline=_MARK)
    return photo


def _wavelet_pyramid(grey: np.ndarray) -> Image.Image:
    smooth, levels = grey.astype(float), []
    for _ in range(3):
        smooth, details = pywt.dwt2(smooth / 2, "bior2.2", "periodization")
        levels.append([np.clip(136 + 4 * detail, 0, 255) // 16 * 16 for detail in details])
    mosaic = pywt.coeffs_to_array([smooth, *levels[::-1]], padding=128)[0]
    return Image.fromarray(np.clip(mosaic, 0, 255).astype(np.uint8))


def _ratio_map(ratios: np.ndarray) -> Image.Image:
    scored = ratios[np.isfinite(ratios)]
    if not len(scored):
        return captioned(Image.new("L", ratios.shape[::-1]), "The scan scored no window")
    low, high = np.percentile(scored, 5), scored.max()
    shades = (255 * np.clip((ratios - low) / (high - low + 1e-6), 0, 1) ** 1.5).astype(np.uint8)
    text = f"The scan's log-likelihood ratio: {low:.0f} (dark) to {high:.0f} (light)"
    return captioned(as_image(cv2.applyColorMap(shades // 8 * 8, cv2.COLORMAP_INFERNO)), text)


def _title(one: Detections) -> str:
    left, top, right, bottom = one.xyxy[0]
    view = "" if one.view[0] == "any" else f" ({one.view[0]})"
    place = f"({(left + right) / 2:.0f}, {(top + bottom) / 2:.0f})"
    return f"{one.label[0]}{view} at {place}, confidence {one.confidence[0]:.2f}"


def _card(evidence: Evidence, title: str) -> Image.Image:
    """The window; the same tinted by its evidence; and the scores of the classes and the views."""
    size = round(_WINDOW * evidence.window.shape[1] / len(evidence.window)), _WINDOW
    window = Image.fromarray(evidence.window).resize(size, Image.Resampling.NEAREST)
    places = cv2.GaussianBlur(evidence.by_place, (3, 3), 0)  # decimated bands load every second cell
    places = cv2.resize(places, size, interpolation=cv2.INTER_NEAREST_EXACT)[..., None]
    strength = np.minimum(abs(places) / (np.percentile(abs(places), 98) + 1e-9), 1) * 0.9
    pale = 140 + 0.45 * np.asarray(window.convert("L"))[..., None]
    tinted = (1 - strength) * pale + strength * np.where(places > 0, _FOR, _AGAINST)
    panels = [window, Image.fromarray(tinted.astype(np.uint8))]
    if len(set(evidence.by_class.values())) > 1:  # a scan gives all classes one score
        panels.append(captioned(_bars(evidence.by_class), "Classes", SMALL_FONT))
    if len(evidence.by_view) > 1:
        panels.append(captioned(_bars(evidence.by_view, evidence.rejected), "Views", SMALL_FONT))
    return captioned(captioned(flow(panels, _WIDTH, GAP // 2), _sum(evidence), SMALL_FONT), title)


def _sum(evidence: Evidence) -> str:
    places = evidence.by_place
    parts = {
        "for": places.clip(0).sum(),
        "against": places.clip(None, 0).sum(),
        "earlier": evidence.carried,
        "nearby": evidence.support,
        "size": evidence.size_prior,
        "to other classes": evidence.rivals,
        "crowded": evidence.crowding,
    }
    shown = ", ".join(f"{value:+.1f} {name}" for name, value in parts.items() if round(value, 1))
    text = f"Score {evidence.score:.1f}: {shown}"
    if OF_COLOUR & evidence.by_band.keys():
        colour, pose = evidence.from_colour, evidence.by_band.get(POSE_BAND, 0)
        text += f"\nIn this window: {colour:+.1f} from colour, {places.sum() - colour - pose:+.1f} from grey"
        text += f", {pose:+.1f} from size and shape" if round(pose, 1) else ""
    return text


def _bars(scores: Mapping[str, float], rejected: Set[str] = frozenset()) -> Image.Image:
    best = sorted(scores, key=lambda name: -scores[name])[:_MOST_BARS]
    shown = {name: score for name, score in scores.items() if name in best}
    bars = Image.new("RGB", (_NAME + _BAR + 1, _BAR_ROW * len(shown)), "white")
    pen, low, high = ImageDraw.Draw(bars), min(0, *shown.values()), max(0, *shown.values())
    for row, (name, score) in enumerate(shown.items()):
        colour, top = _FAINT if name in rejected else _FOR if score > 0 else _AGAINST, row * _BAR_ROW
        left, right = sorted(_NAME + _BAR * (end - low) / (high - low + 1e-9) for end in (0, score))
        pen.rectangle((left, top + 2, right, top + _BAR_ROW - 3), colour)
        pen.text((0, top), name[:_NAME_LETTERS], "black", SMALL_FONT)
        pen.text((_NAME - GAP // 2, top), f"{score:.1f}", "black", SMALL_FONT, anchor="ra")
    return bars
