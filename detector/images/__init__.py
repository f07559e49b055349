"""Images of every ordinary kind as 8-bit arrays, upright as a viewer shows them."""

from detector.images.finding import find_images
from detector.images.reading import ImageLike, Picture, image_size, load_picture, read_colour, read_grey

__all__ = ["ImageLike", "Picture", "find_images", "image_size", "load_picture", "read_colour", "read_grey"]
