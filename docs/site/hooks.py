"""Add to the site what lies outside docs/, and a reference page for each package.

The pages link to each other as they lie in the repository, so that they can be read there too.
"""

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
