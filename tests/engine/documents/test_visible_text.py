"""What a reader of Markdown sees is in the chunks, and nothing else is."""

import random
import re
from html.parser import HTMLParser
from itertools import count

import pytest
from markdown_it import MarkdownIt

from ragsnap.engine.documents.chunking import SectionChunker, whole_chunk
from ragsnap.suite.corpus.documents import Document

# Each @ becomes a word that stands nowhere else.
BLOCKS = [
    *(f"{'#' * level} @ @" for level in (1, 2, 3, 4)),
    "@ @\n---",
    "@\n===",
    "@ " * 60 + "\n---",
    "---",
    "@ @. @, @",
    "@ <!-- @",
    "@ --> @",
    "@ <!-- @ --> @",
    "@ <!-- @\n@ --> @",
    "@ `<!--` @ `-->` @",
    "@ \\<!-- @ --> @",
    "## @ <!-- @ --> @",
    "## @ <!-- @",
    "<!-- @ -->",
    "<!--\n# @\n\n@\n-->",
    "```\n# @\n<!-- @ -->\n```",
    "~~~ \n@ --> @\n~~~",
    "    @ <!-- @ -->",
    "> @\n> # @ <!-- @ -->",
    "- @\n  - @ <!-- @ -->\n- @ <!--\n- @ -->",
    "| @ | @ |\n|-----|---|\n| @ <!-- | --> @ |\n" + "| @    | @ |\n" * 12,
    "<script>\n@\n\n# @\n</script>",
    "<style>@</style>",
    "@ <script>@</script > @",
    "@ <script>@</script> @",
    '<div class="@">\n@ <b>@</b>\n</div>',
    "<details>\n<summary>@</summary>\n\n@\n\n</details>",
    "<table><tr><th>@<th>@<tr><td>@<td>@<!-- @ --></table>",
    '[ref]: https://example.com/@ "@"',
    "@ ![](data:image/png;base64,@) @",
    "@ " * 70,
]


class Rendering(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.texts = []
        self.feed(MarkdownIt().enable("table").render(markdown))
        self.close()

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self.texts.append(data)


def words(text):
    return set(re.findall(r"\bw\d+x\b", text))


def chunks(text, kind="markdown", limit=48, overlap=0):
    document = Document("d.md", "", text, kind, "", "d.md", "d")
    return SectionChunker(lambda text: len(re.findall(r"\w+|\S", text)), limit, "", overlap)(document)


@pytest.mark.parametrize("seed", range(300))
def test_the_chunks_hold_the_words_that_the_parser_shows(seed):
    chance, numbers = random.Random(seed), count()
    text = re.sub("@", lambda _: f"w{next(numbers)}x", "\n\n".join(chance.choices(BLOCKS, k=chance.randint(1, 12))))
    shown = words(" ".join(Rendering(text).texts))
    found = chunks(text, limit=chance.choice([24, 48, 256]), overlap=chance.choice([0, 0, 6]))
    assert words(" ".join(chunk.text for chunk in found)) == shown
    assert words(" ".join(each.text for each in whole_chunk(Document("d", "", text, "markdown", "", "")))) == shown
    assert len({chunk.key for chunk in found}) == len(found)


@pytest.mark.parametrize(
    "code",
    [
        "import A, {\n  junk,\n\n  b as c\n} from './junk'\nimport './junk.css'",
        "export const junk = {\n  a: 1,\n\n  junk: ')}',\n}",
        "export function Junk() {\n\n  return <p>don't junk</p>\n\n  // junk }\n}",
        "export const junk = `\n\n# junk\n\n```\n`".replace("```", "<!--"),
        "export default ({ junk }) => (\n\n  <Junk />\n\n)",
        "export { junk } from 'junk'",
        "{/* junk\n\n# junk\n*/}",
        '<Junk kind="junk" items={[{ a: "junk" }]}\n  junk />',
        "export type Junk = {\n  junk: 1\n}",
        "<Junk {...junk} code={`junk } >`} />",
        '<Junk\n  a={{ b: { c: { d: { junk: 1 } } } }}\n\n  e="junk"\n/>',
        "<>\n</>",
        "<style>{`\n.junk {}\n\n.junk {}\n`}</style>",
    ],
)
def test_no_part_of_the_javascript_in_mdx_is_indexed(code):
    assert [chunk.text for chunk in chunks(f"# T\n\nBefore.\n\n{code}\n\nAfter.\n", "mdx")] == [
        "T\n\nBefore.\n\nAfter."
    ]


def test_an_export_that_never_closes_takes_one_paragraph():
    assert [chunk.text for chunk in chunks("export const a = {\n\n# T\n\nKept.", "mdx")] == ["T\n\nKept."]


def test_a_heading_may_follow_an_import_or_a_tag_directly():
    text = 'import A from "a"\n# T\n\n<Step title="One">\n## Two\nText.\n</Step>'
    assert [chunk.text for chunk in chunks(text, "mdx")] == ["T\n\nOne", "T > Two\n\nText."]


def test_a_component_keeps_its_label_and_a_placeholder_stays():
    text = '<Tab label="Linux" value="x">\nRun logs <pod>.\n</Tab>'
    assert [chunk.text for chunk in chunks(text, "mdx")] == ["d\n\nLinux\nRun logs <pod>."]


@pytest.mark.parametrize(
    "image",
    ["![Plan]({})", "![Plan][one]\n\n[one]: <{}>", '<img alt="Plan" src="{}">', "Plan\n\n```\nurl({})\n```"],
)
@pytest.mark.parametrize("kind", ["markdown", "mdx", "text"])
def test_an_inline_image_is_not_text(image, kind):
    [chunk] = chunks(image.format("data:image/png;base64," + "iVBORw0KGgo+/" * 900), kind)
    assert "Plan" in chunk.text
    assert "iVBOR" not in chunk.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Office\n\n## Code 4417\n\n## Post\n\nAt noon.", ["Office > Code 4417", "Office > Post\n\nAt noon."]),
        ("# FAQ\n\nFive days.\n---\n\n## Bills\n\nMonthly.", ["FAQ > Five days.", "FAQ > Bills\n\nMonthly."]),
        ("# Only a title", ["Only a title"]),
        ("# T\n\n## Status\n\n✅\n\n## End\n\n***", ["T > Status\n\n✅", "T > End"]),
        ("<!-- never closed\n\n# T\n\nText.", ["T\n\n<!-- never closed", "T\n\nText."]),
        ("Text.[^1]\n\n[^1]: Source", ["d\n\nText.[^1]\n\n[^1]: Source"]),
    ],
)
def test_text_that_is_easily_lost(text, expected):
    assert [chunk.text for chunk in chunks(text)] == expected


@pytest.mark.parametrize(
    "cells", ["<td rowspan=99999>kept" * 100 + "<tr>" * 11_000, "<td>" + "<b>" * 3000 + "kept"], ids=["vast", "deep"]
)
def test_an_html_table_that_cannot_be_laid_out_keeps_its_words(cells):
    [chunk] = whole_chunk(Document("a.md", "", f"<table><tr>{cells}</table>\n\nEnd", "markdown", "", "a.md"))
    assert chunk.text.split() == ["kept"] * cells.count("kept") + ["End"]
