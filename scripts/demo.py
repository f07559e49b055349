"""Find the faces and cars in sample_images/, and draw them in found/. Needs only Python and pip."""

from environment import run

if __name__ == "__main__":
    run(".", "detector", "detect", "sample_images", "--model", "face", "--model", "car", "--draw", "found")
