"""The manual's site, as it is built."""

import ast
import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser import is_in_view, resize, wait_for

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("mkdocs")
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", folder], cwd=ROOT, check=True)
    return folder.as_uri()


def test_the_command_reference_is_that_of_the_commands():
    commands = runpy.run_path(str(ROOT / "docs" / "site" / "commands.py"))
    assert commands["page"]() == commands["PAGE"].read_text("utf-8"), "Run python docs/site/commands.py."
    train = commands["page"]().partition("### acqenv train")[2].partition("###")[0]
    assert "`--target COL`" in train and "`--prices FILE`" in train


PARAMETERS = """return [...document.querySelectorAll(".field")]
  .filter((field) => field.firstElementChild.innerText === "Parameters:")
  .flatMap((field) => [...field.querySelectorAll(".simple > li")])
  .map((one) => [one.closest(".doc-object").querySelector(".doc-heading").id, one.innerText.split("\\u2013")[0]]);"""


def same_default(shown, real):
    if real.default is real.empty or shown is None:
        return real.default is real.empty and shown is None
    try:
        return ast.literal_eval(shown) == real.default
    except (ValueError, SyntaxError):  # the name of a constant
        return real.default is not None


def same_kind(shown, real):
    """It shares a name with the annotation. One in the docstring's own words may instead admit the default."""
    if shown is None or words(shown) & words(str(real.annotation)) or real.annotation == "Any":
        return True
    called = {tuple: "sequence", str: repr(real.default)}.get(type(real.default), type(real.default).__name__)
    return real.default in (None, real.empty) or called in shown


def words(text):
    return set(re.findall(r"\w+", text)) - {"None"}


@pytest.mark.slow
@pytest.mark.parametrize("package", ["acqenv", "agents", "benchmarks", "generative", "theory"])
def test_the_reference_gives_the_types_and_defaults_of_the_signatures(site, browser, package):
    browser.get(f"{site}/api/{package}.html")
    wrong, listed = [], browser.execute_script(PARAMETERS)
    for path, text in listed:
        name, kind, default = re.match(
            r"\**(\w+)(?: \((.*?)(?:, default: (.*?) ?)?\)$)?", " ".join(text.split())
        ).groups()
        real = inspect.signature(pkgutil.resolve_name(path)).parameters.get(name)
        if real is None or real.kind in (real.VAR_KEYWORD, real.VAR_POSITIONAL):
            continue
        if not (same_default(default, real) and same_kind(kind, real)):
            wrong.append((path, text, str(real)))
    assert listed and not wrong


@pytest.mark.slow
@pytest.mark.parametrize(("query", "page"), [("--prices", "command-line"), ("FeatureAcquisition-Heart-v1", "tasks")])
def test_a_search_from_the_folder_finds_flags_and_ids(site, browser, query, page):
    resize(browser, 1280)
    browser.get(f"{site}/index.html")
    browser.find_element("name", "q").send_keys(query, "\n")
    wait_for("search.html", browser, lambda: browser.current_url)
    wait_for(page, browser, lambda: browser.find_element("id", "mkdocs-search-results").get_attribute("innerHTML"))


@pytest.mark.slow
def test_the_search_box_stays_in_view_on_the_last_page(site, browser):
    resize(browser, 1280, 600)
    browser.get(f"{site}/CHANGELOG.html")
    assert browser.execute_script("return document.querySelector('.wy-side-scroll').scrollTop") > 0
    assert is_in_view(browser.find_element("name", "q"))
