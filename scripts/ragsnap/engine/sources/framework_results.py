"""Turns what a Python lookup returns into JSON that is the same at each run, knowing frameworks' results by shape."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.text import composed, quoted
from ragsnap.engine.sources.plain_values import PlainWriter
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import MISSING, follow, lookup_result
from ragsnap.suite.suite import Suite

_ID_KEYS = ("docId", "doc_id", "source", "file_path", "file_name", "id")
# Values of lookup.doc-id that ask for a node's own id. It is often random, so it is recorded only then.
_OWN_ID_KEYS = ("node_id", "nodeId", "id", "id_")
# What loaders learn from the file system. Git keeps no dates, may change line ends, and types vary by machine.
_FILE_DATES = {"creation_date", "last_modified_date", "last_accessed_date", "last_modified"}
_FILE_FACTS = {*_FILE_DATES, "file_size", "file_type"}
_FILE_KEYS = {"file_path", "file_name", "file_directory"}
_MANY = (list, tuple, Iterator)
# The usual type comes first, since these are checked for every value of every reply.
_MAPPINGS, _TEXTS = (dict, Mapping), (str, PurePath)


class ResultWriter:
    """Writes the results of one run so that they are the same on every checkout."""

    def __init__(self, suite: Suite) -> None:
        self._paths = suite.settings.lookup
        self._corpus, self._root = suite.corpus.resolve(), suite.root.resolve()
        self._repository = next((each for each in self._root.parents if (each / ".git").exists()), self._root)
        self._labels: set[str] = set()
        self._keeps_whole_paths = False
        # Inside an object, documents become blocks unless the paths are set to read their own fields.
        self._makes_inner_blocks = self._paths.content == "content" or self._paths.doc_id == "docId"
        self._passage_keys = {"content", "text", self._paths.content.rpartition(".")[2]}
        self._portable = cache(self._from_checkout)
        self._ids: dict[str, set[Any]] = {"document": set(), "own": set()}
        self._embedded_path_key = ""

    def learn_labels(self, cases: Sequence[Case]) -> None:
        self._labels.update(doc for case in cases for doc in case.grades)
        # Labels that are whole paths would otherwise stop matching.
        self._keeps_whole_paths = any(os.path.isabs(doc) and os.path.isfile(doc) for doc in self._labels)

    def result_of(self, returned: Any) -> Any:
        if self._paths.blocks == "blocks" and not isinstance(returned, Mapping):
            returned = getattr(returned, "source_nodes", returned)  # What a LlamaIndex query engine answered from.
        if isinstance(returned, _MANY):
            blocks = [self._block(item) for item in returned]
            returned = lookup_result(blocks) if self._paths.blocks == "blocks" else blocks
        writer = PlainWriter(self._converted)
        result = writer.plain(self._with_stage_ids(returned))
        if writer.unwritten:
            self._refuse_if_read(result, writer.unwritten)
        return result

    def _refuse_if_read(self, result: Any, unwritten: list[str]) -> None:
        blocks, paths = follow(result, self._paths.blocks), ("", self._paths.doc_id, self._paths.content)
        for value in (result, blocks, *(follow(block, path) for block in _items(blocks) for path in paths)):
            if value in unwritten:
                raise InputError(
                    f"lookup.function returned what JSON cannot hold: {value}. "
                    "Return a lookup result, or a list of LangChain or LlamaIndex results."
                )

    def remarks(self) -> Iterator[str]:
        is_labelled_by_node = self._labels & self._ids["own"] and not self._labels & self._ids["document"]
        if is_labelled_by_node and self._paths.doc_id == "docId":
            yield 'The labels name nodes, and not their documents. Set lookup.doc-id = "node_id" in ragsnap.toml.'
        if self._embedded_path_key:
            yield (
                f"LlamaIndex embeds each node's {quoted(self._embedded_path_key)}, a path of this checkout, so another "
                "checkout may rank otherwise. Take it out of the documents' metadata, or make it relative."
            )

    def _converted(self, value: Any, key: str) -> Any:
        if isinstance(value, _TEXTS):
            may_be_a_path = key not in self._passage_keys and os.sep in str(value)[:3]
            return self._without_checkout(value) if may_be_a_path else value
        if isinstance(value, _MAPPINGS):
            if _FILE_KEYS.intersection(value) and _FILE_DATES.intersection(value):
                return {name: item for name, item in value.items() if name not in _FILE_FACTS}
            return value
        if isinstance(value, Iterator) and key == self._paths.blocks.rpartition(".")[2]:
            return list(value)
        return self._block(value) if self._makes_inner_blocks else value

    def _block(self, item: Any) -> Any:
        """Anything that is no framework's result stays as it is."""
        if isinstance(item, _MAPPINGS):
            return item
        score = getattr(item, "score", None)
        if isinstance(item, tuple) and len(item) == 2 and hasattr(item[0], "page_content"):
            item, score = item
        node = getattr(item, "node", item)
        if hasattr(node, "page_content"):
            content, own_id, parent_id = node.page_content, getattr(node, "id", None), None
        elif hasattr(node, "get_content") and hasattr(node, "node_id"):
            content, own_id, parent_id = node.get_content(), node.node_id, getattr(node, "ref_doc_id", None)
            self._note_embedded_path(node)
        elif isinstance(item, tuple) and hasattr(item, "_asdict") and not self._paths.doc_id[:1].isdecimal():
            return item._asdict()
        else:
            return item
        metadata = getattr(node, "metadata", None) or {}
        doc_id = next((metadata[key] for key in _ID_KEYS if metadata.get(key) is not None), parent_id or own_id)
        block = {} if doc_id is None else {"docId": self._document_id(doc_id)}
        if self._paths.doc_id in _OWN_ID_KEYS:
            block[self._paths.doc_id] = own_id
        self._ids["document"].add(composed(str(block.get("docId"))))
        self._ids["own"].add(composed(str(own_id)))
        block |= {"content": content, "metadata": metadata}
        return block if score is None else block | {"score": float(score)}

    def _with_stage_ids(self, returned: Any) -> Any:
        """In a stage a document stands for its id: the text of every candidate would swell the fixtures."""
        stages = returned.get(self._paths.stages) if isinstance(returned, dict) else None
        if not isinstance(stages, dict) or not self._makes_inner_blocks:
            return returned
        first = next(iter(_items(follow(returned, self._paths.blocks))), None)
        # A source that is given as text must get the name that it has as a block's id.
        names_files = self._paths.doc_id == "docId" and (first is None or self._block(first) is not first)

        def id_of(hit: Any) -> Any:
            block = self._block(hit)
            if block is hit:
                is_file = names_files and isinstance(hit, _TEXTS) and composed(str(hit)) not in self._labels
                return self._document_id(hit) if is_file else hit
            doc_id = follow(block, self._paths.doc_id)
            return block if doc_id is MISSING else doc_id

        as_ids = {name: list(map(id_of, hits)) if isinstance(hits, _MANY) else hits for name, hits in stages.items()}
        return returned | {self._paths.stages: as_ids}

    def _note_embedded_path(self, node: Any) -> None:
        if hasattr(node, "excluded_embed_metadata_keys"):
            for key, value in node.metadata.items():
                if key not in node.excluded_embed_metadata_keys and self._without_checkout(value) is not value:
                    self._embedded_path_key = key

    def _document_id(self, doc_id: Any) -> Any:
        """A file of the corpus is named by its path below it, however the loader spelled that."""
        if isinstance(doc_id, _TEXTS) and os.path.isfile(doc_id):
            path = Path(doc_id).resolve()
            if path.is_relative_to(self._corpus):
                return composed(path.relative_to(self._corpus).as_posix())
        return self._without_checkout(doc_id)

    def _without_checkout(self, value: Any) -> Any:
        if not isinstance(value, _TEXTS) or not os.path.isabs(value) or self._keeps_whole_paths:
            return value
        return composed(self._portable(str(value))) or value

    def _from_checkout(self, text: str) -> str:
        """The path from the corpus, or else from the suite. Empty for what is no file of this checkout."""
        # LlamaIndex's filename_as_id numbers the parts of a file.
        if text == os.sep or not os.path.exists(re.sub(r"_part_\d+$", "", text)):
            return self._from_other_checkout(text)
        # A link may lead into the checkout, or out of it.
        for path in (Path(text).resolve(), Path(os.path.abspath(text))):
            if path.is_relative_to(self._corpus):
                return path.relative_to(self._corpus).as_posix()
            if path.is_relative_to(self._repository):
                return Path(os.path.relpath(path, self._root)).as_posix()
        return self._from_other_checkout(text)

    def _from_other_checkout(self, text: str) -> str:
        """A stored index names the corpus's files as they lay where it was built."""
        parts = PurePath(text).parts
        tails = ("/".join(parts[place + 1 :]) for place, part in enumerate(parts) if part == self._corpus.name)
        found = next((tail for tail in tails if os.path.isfile(self._corpus / tail)), "")
        # Ids such as /docs/intro.md may be a site's addresses.
        return "" if found and any(map(os.path.isabs, self._labels)) else found


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else ()
