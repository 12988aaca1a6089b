"""A problem's entry in its competition's YAML file."""

from contextlib import suppress
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.workspace.document import Node, load_document


def find_listing(problem: Path) -> dict[str, str]:
    """The name, GPU and deadline that a competition file in a folder above gives this problem."""
    for folder in problem.parents[:2]:
        for path in sorted(folder.glob("*.y*ml")):
            with suppress(UsageError, KeyError):  # some other YAML file
                for item in load_document(path).mapping()["problems"].items():
                    fields = item.mapping()
                    if folder / fields["directory"].text() == problem:
                        return _describe(fields)
    return {}


def _describe(fields: dict[str, Node]) -> dict[str, str]:
    listing = {"name": fields["name"].text()}
    if gpus := [node.text() for node in fields["gpus"].items()]:
        listing["gpu"] = next((gpu for gpu in gpus if gpu.startswith("MI")), gpus[0])
    if "deadline" in fields and fields["deadline"].value:
        listing["deadline"] = fields["deadline"].text()
    return listing
