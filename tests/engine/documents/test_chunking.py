import random
import re
from itertools import pairwise

import pytest
from tokenizers import Tokenizer

from ragsnap.base.errors import InputError
from ragsnap.engine.documents.chunking import SectionChunker, whole_chunk
from ragsnap.engine.documents.front_matter import read_yaml
from ragsnap.suite.corpus.documents import Document, documents, plain_yaml
from ragsnap.suite.suite import open_suite


@pytest.fixture(scope="module")
def count(model):
    tokenizer = Tokenizer.from_file(model.tokenizer).compile()
    return lambda text: len(tokenizer.encode(text, padding=None, truncation=None))


def chunks(count, text, kind="markdown", limit=256):
    document = Document("d.md", "", text, kind, "", "d.md", "d")
    return {chunk.key: chunk.text for chunk in SectionChunker(count, limit, "")(document)}


def test_chunks_follow_sections_and_carry_their_path(count):
    text = "# Guide\n\nIntro.\n\n## Set *up* {#x}\n\n### Linux\n\nRun it.\n\nUse\n---\n\nOne.\n\n## Use\n\nTwo.\n"
    assert chunks(count, text) == {
        "d.md#": "Guide\n\nIntro.",
        "d.md#set-up/linux": "Guide > Set up > Linux\n\nRun it.",
        "d.md#use": "Guide > Use\n\nOne.",
        "d.md#use~2": "Guide > Use\n\nTwo.",
    }


@pytest.mark.parametrize("fence", ["```", "~~~", "````"])
def test_code_is_content_and_never_a_heading(count, fence):
    code = f"{fence}\n# not a heading\n<!-- kept -->\nimport x from 'y'\n{fence}\n\nWrite `<!--` and `-->`."
    assert chunks(count, f"# T\n\n{code}\n", "mdx") == {"d.md#": f"T\n\n{code}"}


def test_comments_and_imports_are_not_content(count):
    text = (
        "import {\n Tabs\n} from '@theme/Tabs';\nexport const x = 1\n\n# T\n\n<!--\n# hidden\n```\n-->\n\n"
        "Seen <!-- inline\n# hidden too\n--> here. {/* gone */}\n\n## Next\n\nimport duties are due.\n"
    )
    assert chunks(count, text, "mdx") == {
        "d.md#": "T\n\nSeen  here.",
        "d.md#next": "T > Next\n\nimport duties are due.",
    }


def test_a_key_survives_edits_elsewhere(count):
    before = chunks(count, "# Old\n\n## A\n\n### Fix\n\none\n\n## B\n\n### Fix\n\ntwo\n")
    after = chunks(
        count, "Hi\n\n# New\n\n## Z\n\n### Fix\n\nx\n\n## A\n\n### Fix\n\n" + "long " * 600 + "\n## B\n### Fix\ntwo\n"
    )
    assert before["d.md#b/fix"].endswith("two")
    assert after["d.md#b/fix"].endswith("two")


@pytest.mark.parametrize("seed", range(12))
def test_chunks_fit_and_lose_nothing(count, seed):
    chance = random.Random(seed)
    parts = ["word ", "unbelievably ", "end. ", "\n", "\n\n", "磁盘空间不足。", "x" * 300, "😀", "a1b2-c3/d4" * 9]
    body, limit = "".join(chance.choices(parts, k=400)), chance.choice([16, 40, 256])
    pieces = chunks(count, f"# {'Long title ' * chance.choice([1, 99])}\n\n{body}", limit=limit).values()
    assert max(map(count, pieces)) <= limit
    assert "".join("".join(piece.partition("\n\n")[2].split()) for piece in pieces) == "".join(body.split())


def test_no_chunking_is_title_space_text():
    assert whole_chunk(Document("a#1", "Title", "Text", "text", "", ""))[0][:4] == (
        "a%231",
        "a#1",
        "Title",
        "Title Text",
    )


def read(project, files, reader=read_yaml):
    project.corpus(files).settings("[corpus]\nscope-from-folder = true\n")
    return [(d.doc_id, d.title, d.scope, d.text.strip()) for d in documents(open_suite(project.root, {}), reader)]


@pytest.mark.parametrize("reader", [read_yaml, plain_yaml])
def test_front_matter_and_encodings(project, reader):
    files = {
        "a/x.md": "---\r\ndocId: 007\r\ntitle: 'It''s'\r\nkbScope: no # remark\r\n---\r\nOne".encode("utf-16"),
        "a/y.MD": '+++\ntitle = "T"\n+++\nTwo',
        "b.txt": "Café crème".encode("cp1252"),
        "c.md": "---\nJust prose\n---\nThree",
        ".git/d.md": "hidden",
        "e.png": b"\x89PNG",
    }
    assert read(project, files, reader) == [
        ("007", "It's", "no", "One"),
        ("a/y.MD", "T", "a", "Two"),
        ("b.txt", "", "", "Café crème"),
        ("c.md", "", "", "---\nJust prose\n---\nThree"),
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.md": "---\ndocId: b.md\n---\nx", "b.md": "y"}, r"b.md: docId \"b.md\" is also that of .*a.md"),
        ({"a.md": "cut".encode("utf-16")[:-1]}, r"a.md, line 1.*UTF-16"),
    ],
)
def test_a_bad_document_is_explained(project, files, message):
    with pytest.raises(InputError, match=message):
        read(project, files)


@pytest.mark.parametrize(
    ("front_matter", "doc_id", "warning"),
    [
        ("---\ntitle: a: b\ndocId: x\n---", "x", "a.md: the front matter is not valid YAML"),
        ("---\ncreated: {{date}}, {{time}}\n---", "a.md", "the front matter is not valid YAML"),
        ('+++\ndocId = "x"\ndate = {{ now }}\n+++', "x", "the front matter is not valid TOML"),
        ("---\nkbScope: [a, b]\ndocId: x\n---", "x", "`kbScope` must be text"),
    ],
)
def test_bad_front_matter_costs_a_warning_and_keeps_the_id(project, front_matter, doc_id, warning):
    project.corpus({"a.md": f"{front_matter}\nText"})
    [document] = documents(open_suite(project.root, {}), read_yaml)
    assert (document.doc_id, document.scope, document.text) == (doc_id, "", "Text")
    assert warning in document.warnings[0]


@pytest.mark.parametrize("limit", [48, 64, 256])
def test_a_table_loses_its_padding_is_cut_between_rows_and_repeats_its_header(count, limit):
    rows = [f"| opt{number} | {'some words, ' * (number % 5)}. |" for number in range(80)]
    padded = "\n".join(row.replace(" |", " " * 30 + "|") for row in rows)
    text = f"# T\n\n{'Intro. ' * 15}\n\n| name    | use |\n|:{'-' * 90}|{'-' * 90}|\n{padded}\n\nAfter."
    found = []
    for chunk in chunks(count, text, limit=limit).values():
        assert count(chunk) <= limit
        if lines := [line for line in chunk.split("\n") if "|" in line]:
            assert lines[:2] == ["| name | use |", "|:---|---|"]
            assert lines[2:]
            found += lines[2:]
    assert found == rows


def test_a_row_that_is_longer_than_a_chunk_is_cut_and_keeps_the_header(count):
    found = chunks(count, f"| a | b |\n|-|-|\n| x | {'word ' * 90}|\n| y | z |", limit=48).values()
    assert all(chunk.startswith("d\n\n| a | b |\n|-|-|\n") for chunk in found)
    assert sum(chunk.count("word") for chunk in found) == 90


@pytest.mark.parametrize("length", range(20, 32))
def test_no_chunk_is_only_a_fence_or_dashes(count, length):
    text = f"# T\n\n{'word ' * length}\n\n```python\n{'code ' * length}\n```\n\n{'- ' * 200}\n\n+{'-' * 200}+\n\nEnd."
    found = chunks(count, text, limit=32).values()
    assert all(re.search("word|code|End", chunk) for chunk in found)
    assert not any(chunk.endswith("```python") for chunk in found)


@pytest.mark.parametrize("overlap", [0, 5, 16])
def test_chunks_cover_the_text_and_overlap_as_asked(count, overlap):
    text = " ".join(f"Step {number} is done." for number in range(60))
    document = Document("d.md", "", f"# T\n\n<!-- hidden -->\n\n{text}", "markdown", "", "d.md")
    found = [chunk.text for chunk in SectionChunker(count, 40, "", overlap)(document)]
    spans = [re.search(re.escape(chunk.removeprefix("T\n\n")), text).span() for chunk in found]
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert max(map(count, found)) <= 40
    for (_, end), (start, _) in pairwise(spans):
        assert not text[end:start].strip()
        assert text[start - 1] == " "
        assert max(overlap - 2, 0) <= count(text[start:end]) - count("") <= overlap


def test_a_chunk_fits_milvus_however_few_its_tokens():
    document = Document("d", "", "容量 " * 40_000, "text", "", "", "d")
    found = SectionChunker(lambda text: len(text) // 100, 8000, "")(document)
    assert max(len(chunk.text.encode()) for chunk in found) <= 65_535
    assert sum(chunk.text.count("容量") for chunk in found) == 40_000
