"""Add to the site what lies outside docs/, and a reference page for each package.

The pages link to each other as they lie in the repository, so that they can be read there too.
"""

import html
import json
import shutil
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
PACKAGES = ("acqenv", "agents", "benchmarks", "generative", "theory")
AT_THE_ROOT = {"index.md": "README.md", **{name: name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff")}}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    linked = [*ROOT.glob("results/*.png"), *ROOT.glob("examples/*.*")]
    for place, source in (AT_THE_ROOT | {(name := path.relative_to(ROOT).as_posix()): name for path in linked}).items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / source)))
    for package in PACKAGES:
        files.append(File.generated(config, f"api/{package}.md", content=f"# {package}\n\n::: {package}\n"))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    return markdown.replace("](docs/" if page.file.src_uri in AT_THE_ROOT else "](../", "](")


def on_post_build(config: MkDocsConfig) -> None:
    """Replace the theme's search, which takes ``-`` for an operator and needs a server, by one of plain text."""
    folder = Path(config.site_dir, "search")
    entries = json.loads((folder / "search_index.json").read_text("utf-8"))["docs"]
    pages = {one["location"]: one["title"] for one in entries if "#" not in one["location"]}
    sections = [
        {key: html.unescape(text) for key, text in (one | {"page": pages[one["location"].partition("#")[0]]}).items()}
        for one in entries
        if "#" in one["location"]
    ]
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "sections.js").write_text(f"const SECTIONS = {json.dumps(sections)};\n", "utf-8")
    shutil.copy(Path(__file__).with_name("search.js"), folder / "main.js")
    page = Path(config.site_dir, "search.html")
    page.write_text(
        page.read_text("utf-8").replace("</head>", '<script src="search/sections.js"></script></head>'), "utf-8"
    )
