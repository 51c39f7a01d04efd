"""What became of the documents between two states of a corpus."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ragsnap.suite.corpus.digests import Digests


class DocumentChanges(NamedTuple):
    added: Sequence[str]
    removed: Sequence[str]
    edited: Sequence[str]
    # Old id -> new id, for a document whose content is the same.
    renamed: Mapping[str, str]


NO_CHANGES = DocumentChanges((), (), (), {})


def document_changes(old: Digests, new: Digests) -> DocumentChanges:
    if old == new:
        return NO_CHANGES
    added = {doc: digest for doc, digest in new.items() if doc not in old}
    removed = {doc: digest for doc, digest in old.items() if doc not in new}
    renamed = same_content(removed, added)
    arrived = set(renamed.values())
    return DocumentChanges(
        [doc for doc in added if doc not in arrived],
        [doc for doc in removed if doc not in renamed],
        [doc for doc, digest in new.items() if old.get(doc, digest) != digest],
        renamed,
    )


def same_content(removed: Digests, added: Digests) -> dict[str, str]:
    """Pairs documents one to one. Among several with the same content, those with the same name go together first."""
    pairs: dict[str, str] = {}
    # The last parts of a path that must agree: folder and name, the name, and then none.
    for agreeing in (2, 1, 0):
        taken = set(pairs.values())
        free: dict[tuple[str, ...], list[str]] = {}
        for doc in sorted(added.keys() - taken, reverse=True):
            free.setdefault((added[doc], *_tail(doc, agreeing)), []).append(doc)
        for doc in sorted(removed.keys() - pairs.keys()):
            if candidates := free.get((removed[doc], *_tail(doc, agreeing))):
                pairs[doc] = candidates.pop()
    return dict(sorted(pairs.items()))


def _tail(doc: str, parts: int) -> list[str]:
    return doc.split("/")[-parts:] if parts else []


def renamed_folders(renamed: Mapping[str, str], old: Collection[str], new: Collection[str]) -> dict[str, str]:
    """The top-level folders that are gone, where all that was renamed from one went to one new folder."""
    if not renamed:
        return {}
    before, after = ({_top_folder(doc) for doc in ids} for ids in (old, new))
    targets: dict[str, set[str]] = {}
    for source, target in renamed.items():
        targets.setdefault(_top_folder(source), set()).add(_top_folder(target))
    single = {folder: min(went) for folder, went in targets.items() if len(went) == 1}
    return {folder: to for folder, to in single.items() if folder and to and folder not in after and to not in before}


def _top_folder(doc: str) -> str:
    return doc.partition("/")[0] if "/" in doc else ""
