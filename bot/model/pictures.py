"""Pictures that the bot shows. Their bytes are blobs in the store, so that any machine can post them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MOST_PICTURES = 6
"""The most pictures that an agent may attach to one result."""
FILE_BYTES = 10 * 1024**2
FILE_PIXELS = 25_000_000

PictureKind = Literal["mockup", "before_after", "after", "failure", "agent"]
Caption = Annotated[str, Meta(max_length=200)]


class Picture(Struct, frozen=True):
    id: str
    """The hash of its bytes and `.png` or `.jpg`: the blob's key, and a safe file name."""
    kind: PictureKind
    caption: str = ""
    width: int = 0
    height: int = 0

    @property
    def media_type(self) -> str:
        return "image/png" if self.id.endswith(".png") else "image/jpeg"


class PictureFile(Struct):
    """A picture that an agent took itself, as its result names it."""

    file: Annotated[str, Meta(min_length=1, max_length=1000)]
    caption: Caption = ""


PictureFiles = Annotated[list[PictureFile], Meta(max_length=MOST_PICTURES)]
