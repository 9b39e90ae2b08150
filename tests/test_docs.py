"""Every Python example in the README and the docs runs, page by page."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


every_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


@every_page
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names, unmet = page.read_text(encoding="utf-8"), {}, []
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        try:
            exec(example, names)
        except ImportError as error:  # PyTorch may be absent; the page's other examples still run
            unmet.append(error)
    if unmet:
        raise next((error for error in unmet if "torch" not in str(error)), unmet[0])


@every_page
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists()
