"""Finding the image that an annotation means, though the folder has moved or came from another system."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from detector.datasets.entries import Skip, folded
from detector.datasets.listing import images_in, tidy

# Folders that only keep images apart from their annotations: images/train/a.jpg goes with labels/train/a.txt.
IMAGE_FOLDERS = {"images", "image", "imgs", "img", "jpegimages", "pngimages"}
ANNOTATION_FOLDERS = {"annotations", "annotation", "anns", "ann", "labels", "label", "xmls", "xml"}
PAIRED_FOLDERS = IMAGE_FOLDERS | ANNOTATION_FOLDERS

Place = tuple[str, ...]


def place(folders: Iterable[str]) -> Place:
    """The folder names that tell one part of a data set from another."""
    return tuple(name for name in map(folded, folders) if name not in PAIRED_FOLDERS and name != "..")


class Images:
    """The images of the data set at `root`. They are listed only if a name does not lead straight to one."""

    def __init__(self, root: Path, within: Path) -> None:
        self.root, self.within = root, within

    @cached_property
    def paths(self) -> list[Path]:
        return images_in(self.within)

    def place_of(self, file: Path) -> Place:
        return place(file.parts[len(self.root.parts) : -1])

    @cached_property
    def _places(self) -> set[Place]:
        return {self.place_of(path) for path in self.paths}

    @cached_property
    def _by_ending(self) -> dict[Place, list[Path]]:
        """Images under each ending of their place and stem; a leading "/" marks the whole."""
        index = defaultdict(list)
        for path in self.paths:
            key = ("/", *self.place_of(path), folded(path.stem))
            for start in range(len(key)):
                index[key[start:]].append(path)
        return dict(index)

    def named(self, annotation: Path, name: str, subset: str = "") -> Path | Skip:
        """The image that an annotation file calls `name`, perhaps in a folder named after its `subset`."""
        if (direct := annotation.parent / name).is_file():
            return tidy(direct) if ".." in name else direct
        wanted = PureWindowsPath(name.strip())  # splits at both kinds of slash
        home, folders = self.place_of(annotation), place(wanted.parts[:-1])
        stems = folded(wanted.name), folded(wanted.stem)  # the name may have no extension
        keys = [("/", *home, *part, *folders, stem) for part in (place([subset]), ()) for stem in stems]
        if not home or home not in self._places:  # or else a namesake in another split would pass for it
            keys += [(*folders[start:], stem) for start in range(len(folders) + 1) for stem in stems]
        else:
            keys += [("/", *home, stem) for stem in stems]
        found = next((self._by_ending[key] for key in keys if key in self._by_ending), [])
        if 1 < len(found) < 10:
            found = [path for path in found if path.suffix.lower() == wanted.suffix.lower()] or found
        if len(found) > 1:
            return Skip("ambiguous image", annotation, f"{name} could be {found[0]} or {found[1]}")
        return found[0] if found else Skip("missing image", annotation, f"found no {name} in {self.within}")

    def paired(self, annotation: Path, name: str | None = None) -> Path | Skip:
        """The image of a one-image annotation file.

        Its own name goes before the `name` inside it, which goes stale when files are renamed.
        """
        own = self.named(annotation, annotation.stem + PureWindowsPath(name or "").suffix)
        return self.named(annotation, name) if name and isinstance(own, Skip) else own
