"""MkDocs hooks that gather the site's pages.

Each page keeps its path in the repository, so that a relative link works in both places.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parents[2]
SOURCES = ["README.md", "CHANGELOG.md", "docs/**/*.md", "docs/figures/*", "docs/tools/*.css"]


class Notebook(File):
    """A notebook that MkDocs reads as Markdown, and whose links it therefore checks."""

    def is_documentation_page(self) -> bool:
        return True


def on_config(config: MkDocsConfig) -> None:
    sys.path.insert(0, str(ROOT))  # The site describes this checkout, whichever one is installed.
    os.environ["COLUMNS"] = "88"  # argparse wraps its help to this width.


def on_files(files: Files, config: MkDocsConfig) -> Files:
    site = Files(file for file in files if file.src_dir != config.docs_dir)  # the theme's files
    for path in sorted(path for pattern in SOURCES for path in ROOT.glob(pattern)):
        name = path.relative_to(ROOT).as_posix()
        site.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        text, resources = MarkdownExporter().from_filename(str(path), {"unique_key": path.stem})
        # The theme styles only the tables that have no class.
        text = re.sub(r'<table [^>]*class="dataframe">', "<table>", text)
        site.append(Notebook.generated(config, f"notebooks/{path.name}", content=text))
        for name, figure in resources["outputs"].items():
            site.append(File.generated(config, f"notebooks/{name}", content=figure))
    return site


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri != "docs/reference/cli.md":
        return markdown
    from jaxduel.cli import main

    return markdown.replace("<!-- help -->", "\n".join(help_sections(main._parser())))


def help_sections(parser: argparse.ArgumentParser) -> Iterator[str]:
    yield f"## {parser.prog}\n\n```text\n{parser.format_help()}```\n"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from help_sections(command)
