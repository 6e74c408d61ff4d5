"""The manual's examples run on the demo's files, and its links lead somewhere.

Those for Slicer's console run in Testing/modules.
"""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest

from multispectral import make_phantom, read_classes
from multispectral.cli import main

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example may use what an earlier page's has written.
PAGES_WITH_EXAMPLES = [
    "detect", "anatomy", "alignment", "radiotherapy", "measure", "clustering", "classification", "texture",
    "class-files", "cohorts", "command-line", "files", "python",
]  # fmt: skip
OTHER_SCANS = ["p001", "p002", "march", "june"]
MOST_WORDS = 14_000


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("multispectral ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert not [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in text_of(MANUAL[0])]


def test_the_manual_stays_short():
    assert sum(len(text_of(page).split()) for page in MANUAL) <= MOST_WORDS


def test_the_examples_run_on_the_demos_files(tmp_path, monkeypatch, capsys):
    assert {page.stem for page in MANUAL if commands(page)} <= {"README", *PAGES_WITH_EXAMPLES}
    monkeypatch.setattr("multispectral.make_phantom", partial(make_phantom, spacing=3))  # to be quick
    monkeypatch.chdir(tmp_path)
    (demo,) = commands(MANUAL[0])
    assert main(demo) == 0
    folder = tmp_path / "multispectral-demo"
    monkeypatch.chdir(folder)
    for name in OTHER_SCANS:
        (folder / name).symlink_to(folder)
    for name in PAGES_WITH_EXAMPLES:
        page = ROOT / "docs" / f"{name}.md"
        for sheet in blocks(page, "csv"):
            Path("cases.csv").write_text(sheet, encoding="utf-8")
        for arguments in commands(page):
            assert main(arguments) == 0, (name, arguments, capsys.readouterr().err)
        exec("".join(blocks(page, "python")), {})


def test_the_class_file_that_is_shown_is_complete(tmp_path):
    (shown,) = blocks(ROOT / "docs" / "class-files.md", "json")
    (tmp_path / "shown.json").write_text(shown, encoding="utf-8")
    assert [leaf.name for leaf in read_classes(tmp_path / "shown.json").leaves] == ["Normal", "Infarct"]
