"""Finds the document that a label means, when it is written as a path and not as the id."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from urllib.parse import unquote

from ragsnap.base.errors import InputError
from ragsnap.base.text import composed
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.corpus.files import KINDS, kind_of, listing
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Source

DOCUMENT_SUFFIX = rf"(?i:{'|'.join(map(re.escape, KINDS))})(?![A-Za-z0-9])"
# Such as guide.pdf (p. 3), guide.md:12 and guide.pdf_chunk_20. Not guide.md.bak, and not two files.
_FILE_AND_PART = re.compile(rf"(.+?{DOCUMENT_SUFFIX})(?![./\\])(?!.*{DOCUMENT_SUFFIX})")
_CHUNK_NUMBER = re.compile(r"(?i)(?:[-_:]+chunk[-_]?|::)\d+$")


class LabelPaths:
    def __init__(self, files: Mapping[str, str], corpus_name: str) -> None:
        """`files` maps each id to its file's name below the corpus folder, or to itself."""
        self._corpus_name = _steps(corpus_name)
        self._folders = {step for name in files.values() for step in _steps(name)[:-1]}
        # Path -> the ids of the documents that have it as a whole, and of those whose path ends with it.
        self._whole: dict[str, set[str]] = {}
        self._ending: dict[str, set[str]] = {}
        for doc, name in files.items():
            stems = {posixpath.splitext(each)[0] for each in (doc, name) if kind_of(each)}
            for steps in map(_steps, {doc, name, *stems}):
                self._whole.setdefault("/".join(steps), set()).add(doc)
                for start in range(len(steps)):
                    self._ending.setdefault("/".join(steps[start:]), set()).add(doc)

    def is_whole_path(self, label: str) -> bool:
        return "/".join(_steps(label)) in self._whole

    def fitting(self, label: str) -> list[str]:
        """The ids that the label could mean."""
        return sorted(next(filter(None, (self._fitting(_steps(path)) for path in _readings(label))), ()))

    def _fitting(self, steps: list[str]) -> set[str]:
        if found := self._whole.get("/".join(steps)):
            return found
        for start in range(1, len(steps)):
            if [steps[start - 1]] == self._corpus_name and (found := self._whole.get("/".join(steps[start:]))):
                return found
        if found := self._ending.get("/".join(steps)):
            return found
        for start in range(1, len(steps)):
            # billing/index.md is a document that is gone, and not the index.md of the top folder.
            if steps[start - 1] in self._folders:
                break
            if (rest := "/".join(steps[start:])) in self._whole:
                return self._ending[rest]
        return set()


class Corpus:
    """The documents that a label could mean. They are read when first needed."""

    def __init__(self, suite: Suite, source: Source, gives_the_ids: bool) -> None:
        """A team's own search may have other ids and other text than the files, and then nothing is rewritten."""
        self.suite, self._source, self.gives_the_ids = suite, source, gives_the_ids
        self._name = os.path.basename(os.path.abspath(suite.corpus))

    @cached_property
    def files(self) -> dict[str, str]:
        """Id -> the name of its file. Empty where there is no corpus to look at."""
        if not self.suite.corpus.exists():
            return {}
        try:
            names = {path: name for name, path in listing(self.suite).chosen.items()}
            return {each.doc_id: names.get(each.origin, each.doc_id) for each in documents(self.suite, plain_yaml)}
        except InputError as error:
            self._source.remark("The corpus could not be read, so no label was checked", " ".join(str(error).split()))
            return {}

    @cached_property
    def paths(self) -> LabelPaths:
        return LabelPaths(self.files, self._name)

    def knows(self, label: str) -> bool:
        return label in self.files or bool(self.paths.fitting(label) or self.passed_over.fitting(label))

    @cached_property
    def passed_over(self) -> LabelPaths:
        return LabelPaths({name: name for name in listing(self.suite).passed_over}, self._name)


def _readings(label: str) -> Iterator[str]:
    """The label, and then what is left of it without its quotes, and without the part of a document that it names."""
    yield label
    link = re.fullmatch(r"\[[^\]]*\]\((.+)\)", label)
    path = link[1] if link else label.strip("`'\"[]“”")
    yield unquote(re.sub(r"[#?][^/\\]*$", "", path))
    if found := _FILE_AND_PART.match(path):
        yield found[1]
    yield _CHUNK_NUMBER.sub("", path)


def _steps(path: str) -> list[str]:
    folded = composed(path).casefold().replace("\\", "/")
    return [step for step in posixpath.normpath(folded).split("/") if step not in ("", ".", "..")]
