"""Files that other people made: the runbooks in each format, and Debian's manuals."""

import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from ragsnap.engine.documents.chunking import SectionChunker
from ragsnap.engine.documents.reading import read_corpus
from ragsnap.suite.suite import open_suite
from support import DATA, ROOT, Project, needs_data

RUNBOOKS = DATA / "kb-runbooks" / "docs"
PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
DEBIAN_REFERENCE = Path("/usr/share/debian-reference")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
EVERY_FILE = '[corpus]\ninclude = ["**/*"]\n'
FOOTER = '<div style="font-size: 9px">Page <span class="pageNumber"></span> of <span class="totalPages"></span></div>'


@cache
def pandoc(source, writer):
    command = ["pandoc", "--quiet", "--standalone", "--from=gfm+yaml_metadata_block", f"--to={writer}", "-o-", source]
    return subprocess.run(command, capture_output=True, check=True).stdout


def converted_runbooks(suffix):
    sources = {path.relative_to(RUNBOOKS).with_suffix(f".{suffix}").as_posix(): path for path in RUNBOOKS.rglob("*.md")}
    if suffix != "pdf":
        return {name: path.read_bytes() if suffix == "md" else pandoc(path, suffix) for name, path in sources.items()}
    files = {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.route("**/*", lambda route: route.abort())
        for name, path in sources.items():
            page.set_content(pandoc(path, "html").decode().replace("<details>", "<details open>"))
            margins = {"top": "2cm", "bottom": "2cm"}
            files[name] = page.pdf(
                display_header_footer=True, header_template="<p></p>", footer_template=FOOTER, margin=margins
            )
    return files


def runbook_score(folder, suffix):
    project = Project(folder).corpus(converted_runbooks(suffix))
    project.settings(EVERY_FILE)
    cases = (ROOT / "tests" / "samples" / "runbook-cases.json").read_text("utf-8").replace('.md"', f'.{suffix}"')
    project.cases(*json.loads(cases)["cases"]).run("snapshot").expect(0)
    project.run("eval")
    scores = [row["metrics"]["nDCG@10"] for row in project.results().values()]
    print(suffix, sum(scores) / len(scores))
    return sum(scores) / len(scores)


@pytest.fixture(scope="module")
def markdown_score(tmp_path_factory, model):
    return runbook_score(tmp_path_factory.mktemp("markdown"), "md")


@needs_data("kb-runbooks")
@pytest.mark.skipif(not shutil.which("pandoc"), reason="pandoc is not on the PATH")
@pytest.mark.parametrize(
    "suffix",
    [
        "html",
        "docx",
        "rst",
        pytest.param("pdf", marks=pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")),
    ],
)
def test_the_runbooks_score_alike_in_every_format(suffix, tmp_path, markdown_score):
    assert markdown_score > 0.7
    assert runbook_score(tmp_path, suffix) == pytest.approx(markdown_score, abs=0.05)


@pytest.mark.parametrize(
    ("source", "name", "kept", "junk"),
    [
        (
            PYTHON_MANUAL / "library" / "json.html",
            "json.html",
            ["JSON encoder and decoder > Encoders and Decoders", "| JSON | Python |\n| --- | --- |\n| object | dict |"],
            r"¶|Previous topic|Show Source|Quick search|Navigation|Copyright|\.html",
        ),
        (
            PYTHON_MANUAL / "_sources" / "library" / "json.rst.txt",
            "json.rst",
            ["JSON encoder and decoder > Encoders and Decoders", "| JSON | Python |\n| --- | --- |\n| object | dict |"],
            r":\w+:`|\.\. [\w-]+::|-----|System Message",
        ),
        (
            DEBIAN_REFERENCE / "ch05.en.html",
            "ch05.html",
            ["5.5.1. Finding optimal MTU", "| Dial-up link (IP: PPP) | 576 | standard |"],
            r"Table of Contents|\[Tip\]|Chapter 4\. Auth|\bPrev\b",
        ),
        (
            DEBIAN_REFERENCE / "debian-reference.en.pdf",
            "reference.pdf",
            ["> 5.5.1 Finding optimal MTU", "| Dial-up link (IP: PPP) | 576 | standard |"],
            r"\d+ / 2\d\d\b|Debian Reference [ivx]+\b|\. \. \. \.|[\x00-\x08\ufffe]",
        ),
    ],
    ids=["Sphinx HTML", "Sphinx source", "DocBook HTML", "DocBook PDF"],
)
def test_a_real_manual_keeps_its_content_and_no_junk(project, source, name, kept, junk):
    if not source.exists():
        pytest.skip(f"{source} is not installed. It comes with python3.11-doc or debian-reference-en")
    project.corpus({name: source.read_bytes()}).settings(EVERY_FILE)
    [document] = read_corpus(open_suite(project.root, {}))
    text = "\n\n".join(chunk.text for chunk in SectionChunker(lambda text: len(text.split()), 200, "")(document))
    for passage in kept:
        assert passage in text
    assert re.findall(junk, text) == []
