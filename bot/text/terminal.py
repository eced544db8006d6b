"""What a program prints for a terminal, as plain text."""

import re

_CODE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")


def without_codes(output: str) -> str:
    """Those for colours and for moving the cursor."""
    return _CODE.sub("", output)
