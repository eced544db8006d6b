"""Turn a reply into tokens: English words, single Simplified characters, signs, and breaks between clauses."""

import re
import unicodedata

from bot.text.search import simplifier

BREAK = ","

# Skin tones, presentation selectors and zero-width marks change nothing that is said.
_SILENT = re.compile("[\U0001f3fb-\U0001f3ff\ufe0e\ufe0f\ufeff\u200b\u2060]|:skin-tone-[1-6]:|_tone[1-5](?=:)")
_SMILE = re.compile(r"(?<![^\s\u3400-\u9fff!.,])(?::-?[)d]|=\)|\^[_.-]?\^)(?![\w:])")
_HAN = "\u3400-\u9fff"
WORD = re.compile(rf"\+1(?!\d)|[a-z0-9]+(?:'[a-z]+)?|[{_HAN}]")
_PIECE = re.compile(
    rf"(?P<sign>:[a-z0-9_+-]+:|\[[a-z{_HAN}]{{1,8}}\])"
    rf"|(?P<word>{WORD.pattern})"
    rf"|(?P<break>[,.!;:~。、—–\n]|(?<=[{_HAN}]) +(?=[{_HAN}])|(?<![a-z])-|-(?![a-z]))"
    r"|[\s*_-]"
    r"|(?P<other>.)"
)
_SHORTHAND = {"u": "you", "r": "are"}
_VARIANTS = str.maketrans("’‘著妳祢〜", "''着你你~")


def _plain(text: str) -> str:
    """Lower case, half width and Simplified."""
    text = _SILENT.sub("", unicodedata.normalize("NFKC", text).lower())
    return re.sub(f"[{_HAN}]+", lambda run: simplifier()(run[0]), text).translate(_VARIANTS)


def tokenize(text: str) -> list[str]:
    """No break opens or closes the result or follows another. A sign, such as an emoji, is a clause of its own."""
    tokens = [BREAK]
    for piece in _PIECE.finditer(_SMILE.sub(" 🙂 ", _plain(text))):
        if piece.lastgroup == "word":
            word = piece[0].replace("'", "")
            tokens.append(_SHORTHAND.get(word, word))
        elif piece.lastgroup:
            if tokens[-1] != BREAK:
                tokens.append(BREAK)
            if piece.lastgroup == "sign":
                tokens += [f":{piece[0][1:-1]}:", BREAK]
            elif piece.lastgroup == "other":
                tokens += [piece[0], BREAK]
    return tokens[1:-1] if tokens[-1] == BREAK else tokens[1:]
