"""The manual's links, and the files and commands that it names."""

import re
import subprocess

import click
import pytest
from hipsmith.cli import main
from support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("harness/**/README.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_script_and_flag_exists(page):
    text = page.read_text()
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)
    for script in re.findall(r"\b(?:benchmarks|tests)/[\w/]+\.\w+", text):
        assert (ROOT / script).is_file()
    for name, rest in re.findall(r"(?:^ {4}|^\$ |`)hipsmith ([a-z]+)([^`\n|#$]*)", text, re.M):
        command = main.get_command(click.Context(main), name)
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= known, (name, rest)


def test_the_readme_lists_every_page_and_the_code_names_no_other():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert set(re.findall(r"docs/\w+\.md", (ROOT / "README.md").read_text())) == pages
    folders = ["harness", "kernels", "problems", "stand_ins", "benchmarks", "leaderboard.yaml"]
    search = ["grep", "-rIohE", r"docs/[a-z-]+\.md", *folders]
    assert set(subprocess.check_output(search, cwd=ROOT, text=True).split()) <= pages
