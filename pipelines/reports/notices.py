"""Notices at the top of a finished page, for what is learnt only after it was drawn.

The page is not drawn again: today's text may not describe what an earlier release did.
"""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Literal

from morphosphere.io.digests import digest_of
from morphosphere.io.files import write_text

_HEAD_BYTES = 1000
_MARK = re.compile(r'<meta name="notices" content="(\w+)">')
_NOTICES = re.compile(r'<div class="notices">.*?</div>', re.DOTALL)


def set_notices(page: Path, style: Literal["warning", "failure"], texts: Sequence[str]) -> None:
    """Replace the page's notices. If it has these already, only its first lines are read."""
    if not page.is_file():
        return
    with page.open("rb") as file:
        marked = _MARK.search(file.read(_HEAD_BYTES).decode(errors="replace"))
    digest = digest_of(list(texts)) if texts else None
    if digest == (marked[1] if marked else None):
        return
    html = _NOTICES.sub("", _MARK.sub("", page.read_text("utf-8", errors="replace")))
    if texts:
        shown = "".join(f'<p class="{style}">{escape(text)}</p>' for text in texts)
        html = html.replace("<title>", f'<meta name="notices" content="{digest}"><title>', 1)
        html = html.replace("</h1>", f'</h1><div class="notices">{shown}</div>', 1)
    write_text(page, html)
