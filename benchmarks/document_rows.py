"""Reading and chunking a real PDF, and the input that is hardest on a chunker. Run, it times one stage."""

import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measure import ROOT, Command, Row, once, ragsnap

# From Debian's package debian-reference-en. About half of its lines are in tables.
BOOK = Path("/usr/share/debian-reference/debian-reference.en.pdf")
_PAGES, _RUNS = 200, 5


def _stage(name: str, path: Path) -> Command:
    return [sys.executable, __file__, name, path]


def _stage_seconds(name: str, path: Path, cache: Path) -> float:
    shutil.rmtree(cache / "documents", ignore_errors=True)
    return float(re.findall(r"stage (\S+)", once(_stage(name, path), cache).output)[0])


def _medians(rounds: list[tuple[float, ...]]) -> list[float]:
    return [sorted(seconds)[len(rounds) // 2] for seconds in zip(*rounds, strict=True)]


def documents(work: Path) -> Iterator[Row]:
    if BOOK.exists():
        yield from _pdf_rows(work / "pdf")
    else:
        print(f"The PDF rows are skipped, since there is no {BOOK}.", file=sys.stderr)
    yield _growth_row(work / "growth")


def _pdf_rows(suite: Path) -> Iterator[Row]:
    import pypdfium2

    book, cache = suite / "cases" / "corpus" / "book.pdf", suite / "cache"
    book.parent.mkdir(parents=True)
    (suite / "ragsnap.toml").write_text('[corpus]\ninclude = ["**/*.pdf"]\n')
    with closing(pypdfium2.PdfDocument(BOOK)) as document:
        while len(document) > _PAGES:
            document.del_page(_PAGES)
        document.save(book)
    once(ragsnap("seed", suite), cache)

    def seed_with_vectors_alone() -> float:
        for folder in (suite / ".ragsnap", cache / "documents"):
            shutil.rmtree(folder)
        return once(ragsnap("seed", suite), cache).wall

    def one_round() -> tuple[float, ...]:
        stages = _stage_seconds("extract", book, cache), _stage_seconds("chunk", suite, cache)
        return *stages, seed_with_vectors_alone(), once(_stage("extract", book)).wall

    extraction, chunking, seed, extracting_process = _medians([one_round() for _ in range(_RUNS)])
    against = "pypdfium2's text extraction"
    remark = "one stage of a first seed; leaves out loading libraries and the tokenizer, embedding, and Milvus"
    yield Row(f"reading and chunking {_PAGES} PDF pages", chunking, against, extraction, 3, remark)
    remark = "whole processes; includes loading libraries, and starting and filling Milvus"
    yield Row(f"first seed of {_PAGES} PDF pages, with cached vectors", seed, against, extracting_process, None, remark)


def _growth_row(folder: Path) -> Row:
    suites = [folder / "small", folder / "large"]
    for suite, lines in zip(suites, (5_000, 50_000), strict=True):
        (suite / "cases" / "corpus").mkdir(parents=True)
        (suite / "cases" / "corpus" / "arrows.md").write_text("An arrow <!-- points left\n" * lines)
    rounds = [tuple(_stage_seconds("chunk", suite, folder / "cache") for suite in suites) for _ in range(_RUNS)]
    small, large = _medians(rounds)
    return Row("chunking 50,000 unclosed comments", large, "a tenth of them", small, 12)


def _time_extraction(book: Path) -> float:
    import pypdfium2

    started = time.perf_counter()
    for page in pypdfium2.PdfDocument(book):
        page.get_textpage().get_text_range()
    return time.perf_counter() - started


def _time_chunking(root: Path) -> float:
    """As for the extraction, the clock starts once the libraries are loaded."""
    sys.path.insert(0, str(ROOT / "scripts"))
    from ragsnap.engine.documents.chunked_corpus import ChunkedCorpus
    from ragsnap.engine.documents.readers.pdf import reader  # noqa: F401
    from ragsnap.engine.models.embedding import open_embedder
    from ragsnap.suite.suite import open_suite

    suite = open_suite(root, {})
    with open_embedder(suite) as embedder:
        embedder.model.tokenizer.count("")
        started = time.perf_counter()
        ChunkedCorpus(suite, embedder.model).close()
        return time.perf_counter() - started


if __name__ == "__main__":
    print("stage", {"extract": _time_extraction, "chunk": _time_chunking}[sys.argv[1]](Path(sys.argv[2])))
