"""The manual's pages, for the `docs` tool."""

import re
from pathlib import Path

from hipsmith.errors import UsageError

_PACKAGE = Path(__file__).resolve().parents[2]


def read_manual(page: str | None = None) -> str:
    """A page's text, or the list of pages with their headings."""
    folders = (_PACKAGE / "docs", _PACKAGE.parent.parent / "docs")  # in a wheel, in a checkout
    pages = {path.stem: path for path in sorted(next(filter(Path.is_dir, folders)).glob("*.md"))}
    if page and (path := pages.get(Path(page.lower()).stem)):
        return path.read_text("utf-8")
    listing = "\n".join(f"{name}: {_headings(path)}" for name, path in pages.items())
    if page:
        raise UsageError(f"There is no page {page!r}. These exist:\n{listing}")
    return listing


def _headings(page: Path) -> str:
    return "; ".join(re.findall(r"^##? (.+)", page.read_text("utf-8"), re.MULTILINE))
