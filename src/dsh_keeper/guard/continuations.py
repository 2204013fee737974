"""Telling "go on" from a new instruction."""

from __future__ import annotations

import re
import unicodedata

_LONGEST = 80
# A continuation is made of these alone, so "ok, now delete the cache" is an instruction. So are "no" and "stop".
_FILLERS = """
    ok, okay, k, y, yes, yeah, yep, yup, sure, alright, all right, right, fine, good, great, nice, cool, perfect, lgtm,
    sounds good, looks good, agreed, approved, got it, thanks, thank you, thx, please, pls, now, then, and, just, let's,
    continue, go, go on, go ahead, go for it, carry on, keep going, keep working, proceed, resume, next, next step,
    do it, do that, retry, try again, where you left off, from where you left off, working, with, the, task, work,
    继续, 繼續, 接着, 接著, 往下, 下去, 下一步, 开始, 開始, 执行, 執行, 做, 干, 来, 重试, 重試, 再试一次, 好, 行,
    可以, 是, 对, 對, 嗯, 哦, 恩, 没问题, 沒問題, 同意, 确认, 確認, 收到, 明白, 谢谢, 謝謝, 请, 請, 麻烦, 你, 那, 就,
    任务, 任務, 工作, 的, 吧, 啊, 呀, 了, 呢, 哈, 滴
"""


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


_WORDS = tuple(_letters(filler) for filler in re.split(r",\s+", _FILLERS))


def is_continuation(text: str) -> bool:
    """Whether a message only asks for more of the same. One with no letters or digits, such as a thumb, does."""
    if len(text.strip()) > _LONGEST:
        return False
    letters = _letters(text)
    reached = {0}
    for at in range(len(letters)):
        if at in reached:
            reached.update(at + len(word) for word in _WORDS if letters.startswith(word, at))
    return len(letters) in reached
