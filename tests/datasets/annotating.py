"""Small annotated folders, written as each tool writes them."""

import json
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT = 80, 40
CAT, DOG = ("cat", (10, 5, 30, 25)), ("dog", (40, 10, 70, 30))


def write(root, files):
    """Each value is text, bytes, or None for a blank image."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("L", (WIDTH, HEIGHT)).save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def boxes(dataset, root):
    """Rounded boxes, by each image's path below the root."""
    return {
        Path(photo.name).relative_to(root).as_posix(): [
            tuple(round(value, 3) for value in box.xyxy) for box in photo.objects
        ]
        for photo in dataset.photos
    }


def causes(dataset):
    return [skip.partition(":")[0] for skip in dataset.skipped]


def coco(name="a.jpg", objects=(CAT, DOG), image=(), **extra):
    ids = {label: index for index, (label, _) in enumerate(objects, 1)}
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": WIDTH, "height": HEIGHT, **dict(image)}],
            "categories": [{"id": index, "name": label} for label, index in ids.items()],
            "annotations": [
                {"image_id": 7, "category_id": ids[label], "bbox": [x, y, right - x, bottom - y], **extra}
                for label, (x, y, right, bottom) in objects
            ],
        }
    )


def voc(name="a.jpg", objects=(CAT, DOG), size=(WIDTH, HEIGHT), extra=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format
    body = "".join(
        f"<object><name>{label}</name>{extra}<bndbox>{corners(*box)}</bndbox></object>"
        for label, box in objects
    )
    size = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{body}</annotation>"


def yolo(objects=(CAT, DOG)):
    return "".join(
        f"{['cat', 'dog'].index(label)} {(x + right) / 2 / WIDTH} {(y + bottom) / 2 / HEIGHT} "
        f"{(right - x) / WIDTH} {(bottom - y) / HEIGHT}\n"
        for label, (x, y, right, bottom) in objects
    )


def labelme(name="a.jpg", objects=(CAT, DOG), shapes=()):
    rectangles = [
        {
            "label": label,
            "points": [box[2:], box[:2]],
            "group_id": None,
            "shape_type": "rectangle",
            "flags": {},
        }
        for label, box in objects
    ]
    size = {"imageWidth": WIDTH, "imageHeight": HEIGHT}
    return json.dumps({"shapes": [*rectangles, *shapes], "imagePath": name, "imageData": None, **size})


def cvat(name="a.jpg", objects=(CAT, DOG), subset="", shapes=""):
    box = '<box label="{}" occluded="0" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format
    body = "".join(box(label, *corners) for label, corners in objects) + shapes
    image = f'<image id="0" name="{name}" subset="{subset}" width="{WIDTH}" height="{HEIGHT}">{body}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"
