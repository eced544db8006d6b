"""Whether a reviewer's comment gives a branch back in plain words. While they have it, no agent is there to read it."""

import re

_LONGEST = 80
_HANDS_BACK = re.compile(
    r"(?:(?:交|[还還])(?:[还還回]给?給?|[给給])(?:你|机器人|機器人|\s*@?reqbot)|(?:你|reqbot)\s*(?:可以)?(?:[继繼][续續]|接[着著])"
    r"|hand(?:ing|ed)? (?:it|this|the branch)? ?back|(?:over|back) to you|all yours|you can (?:carry on|continue))"
    r"(?: now| @?reqbot|[做改弄了吧啦]|\W)*$",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"[?？吗嗎]|[不别別没沒未]|等[我会會]|[再先]|[之以稍]后|[之以稍]後|明天|回[头頭]"
    r"|n't|\b(?:not|never|later|tomorrow|once|when|after|before|until|if|will)\b|'ll",
    re.IGNORECASE,
)


def hands_back(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_HANDS_BACK.search(text)) and not _DOUBT.search(text)
