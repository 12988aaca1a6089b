"""What a tool answers: its text in pages, and as much of its JSON as fits."""

import itertools
import json
import re
from typing import Any

from hipsmith.errors import UsageError

PAGE = 8000  # characters, of text and of JSON each
KEPT_ANSWERS = 20

_PAGES = re.compile(rf"(?s).{{1,{PAGE}}}(?:\n|\Z)|.{{{PAGE}}}")  # whole lines, if they fit


class Pages:
    """The latest long answers, each under a number."""

    def __init__(self) -> None:
        self._answers: dict[int, list[str]] = {}
        self._numbers = itertools.count(1)

    def first(self, text: str) -> str:
        return text if len(text) <= PAGE else self.page(self._keep(text), 1)

    def fitted(self, report: dict[str, Any]) -> dict[str, Any]:
        """Without its longest values, if it is too long. `omitted` gives each one's answer."""
        texts = {key: json.dumps(value) for key, value in report.items()}
        omitted = {}
        while sum(map(len, texts.values())) > PAGE:
            longest = max(texts, key=lambda key: len(texts[key]))
            omitted[longest] = self._keep(texts.pop(longest))
        return {key: report[key] for key in texts} | {"omitted": omitted}

    def page(self, answer: int, page: int) -> str:
        if answer not in self._answers:
            raise UsageError(f"there is no answer {answer}; the last {KEPT_ANSWERS} are kept")
        pages = self._answers[answer]
        if not 1 <= page <= len(pages):
            raise UsageError(f"answer {answer} has the pages 1 to {len(pages)}")
        following = f"; call more with answer={answer}, page={page + 1}" * (page < len(pages))
        return f"{pages[page - 1]}\n[page {page} of {len(pages)}{following}]"

    def _keep(self, text: str) -> int:
        self._answers[number := next(self._numbers)] = _PAGES.findall(text)
        self._answers.pop(number - KEPT_ANSWERS, None)
        return number
