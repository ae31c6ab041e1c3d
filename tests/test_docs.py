"""The manual's code runs, and its lists are complete. A block marked `py` is shown but not run."""

import re
import runpy
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import sparho

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
#: Makes the modules in ABSENT look as if they were not installed.
HIDE = """
import sys
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *arguments: None if name in ABSENT else find(name, *arguments)
"""


def extract_script(page):
    """The page's python blocks, with other lines blank so that a traceback gives the page's line numbers."""
    parts = re.split(r"(?<=^```python\n)(.*?)(?=^```$)", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    return "".join(part if i % 2 else "\n" * part.count("\n") for i, part in enumerate(parts))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "page", [p for p in [README, *PAGES] if extract_script(p).strip()], ids=lambda p: p.name
)
def test_the_python_blocks_of_a_page_run_as_one_script(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    script = tmp_path / f"{page.stem}.py"
    script.write_text(extract_script(page), encoding="utf-8")
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")


@pytest.mark.parametrize("source", [README, ROOT / "examples" / "quickstart.py"], ids=lambda p: p.name)
def test_the_first_examples_need_only_a_plain_install(source):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    optional, required = ({re.match(r"[\w-]+", x)[0] for x in xs} for xs in (extras, project["dependencies"]))
    optional -= required
    absent = [module for module, owners in packages_distributions().items() if optional & set(owners)]
    assert "pandas" in absent
    script = extract_script(source) if source == README else source.read_text(encoding="utf-8")
    script = f"ABSENT = {absent}{HIDE}{script}"
    assert "LassoHO" in subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")


@pytest.mark.filterwarnings("error")
def test_the_quickstart_is_as_good_as_lasso_cv(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    errors = dict(re.findall(r"^(Lasso\w+): +\S+ +(\S+)", capsys.readouterr().out, flags=re.M))
    assert float(errors["LassoHO"]) <= 1.001 * float(errors["LassoCV"])


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"auto(?:class|function):: (\w+)", text)) == sorted(sparho.__all__)


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", README.read_text(encoding="utf-8")))
    assert linked == {page.name for page in PAGES} - {"index.md"}


def test_the_readmes_speed_ups_are_those_of_the_generated_tables():
    table = runpy.run_path(str(ROOT / "benchmarks" / "readme.py"))["format_table"]()
    assert table in README.read_text(encoding="utf-8")
