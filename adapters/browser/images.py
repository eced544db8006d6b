"""Encodes pictures so that every service takes them. As a program, it does that to an agent's file.

The program reads the file on standard input, and prints a line with the suffix and size, and then the new bytes. Its
argument is the most pixels that it will decode. It runs in the sandbox, so it imports nothing of the bot.
"""

import io
import sys

from PIL import Image, ImageOps

_LARGEST = (1500, 3000)
_MOST_BYTES = 2_000_000


def encode(image: Image.Image) -> tuple[bytes, str, tuple[int, int]]:
    """The bytes, their suffix and the size. Only pixels are kept, and none of the original's metadata."""
    pixels = Image.new("RGB", image.size, "white")
    pixels.paste(layer := image.convert("RGBA"), mask=layer)
    pixels.thumbnail(_LARGEST)
    pixels.save(file := io.BytesIO(), "PNG", compress_level=3)
    if file.tell() <= _MOST_BYTES:
        return file.getvalue(), "png", pixels.size
    for quality in (85, 60, 30):
        pixels.save(file := io.BytesIO(), "JPEG", quality=quality)
        if file.tell() <= _MOST_BYTES:
            break
    return file.getvalue(), "jpg", pixels.size


def main() -> None:
    Image.MAX_IMAGE_PIXELS = None  # Checked below, with a clearer message.
    try:
        image = Image.open(io.BytesIO(sys.stdin.buffer.read()), formats=("PNG", "JPEG", "GIF", "WEBP"))
        if image.width * image.height > int(sys.argv[1]):
            sys.exit(f"it has more than {int(sys.argv[1]):,} pixels")
        data, suffix, (width, height) = encode(ImageOps.exif_transpose(image) or image)
    except Exception:  # Decoders raise errors of many kinds for a damaged file.
        sys.exit("it is not a whole PNG, JPEG, GIF or WebP picture")
    sys.stdout.buffer.write(f"{suffix} {width} {height}\n".encode() + data)


if __name__ == "__main__":
    main()
