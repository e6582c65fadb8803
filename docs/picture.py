"""Draws docs/diff.png, the README's picture: the top of the example's diff as an HTML page.

Run: make picture

It reads the example's latest run. It needs chromium, and a font with Chinese characters.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import misroute

PICTURE = Path(__file__).with_name("diff.png")
WIDTH = 1280
MOST_BYTES = 150_000


def draw(html: str, chromium: str) -> bytes:
    """Returns the page as a PNG, down to the end of its second broken case."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(offline=True, viewport={"width": WIDTH, "height": 1200})
        page.set_content(html)
        last = page.locator("#broken-cases article").nth(1).bounding_box()
        height = round(last["y"] + last["height"]) + 6
        return page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


def shrink(png: bytes) -> bytes:
    """Returns the picture with a palette, which takes far fewer bytes."""
    small = io.BytesIO()
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "PNG", optimize=True)
    return small.getvalue()


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        sys.exit("There is no chromium on the PATH.")
    picture = shrink(draw(misroute.diff(variant="vague").render("html"), chromium))
    if len(picture) >= MOST_BYTES:
        sys.exit(f"The picture has {len(picture):,} bytes, and must stay under {MOST_BYTES:,}.")
    PICTURE.write_bytes(picture)


if __name__ == "__main__":
    main()
