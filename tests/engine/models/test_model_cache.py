import sqlite3
from contextlib import closing

import numpy as np
import pytest
from tiny_models import embedder_graph, write_model

from ragsnap.engine.models.embedding import open_embedder
from ragsnap.suite.suite import open_suite

TEXTS = ["cat", "dog puppy", "kitten cat cat", "puppy"]
DAMAGE = {
    "zeroed": "zeroblob(16)",
    "cut short": "substr(vector, 1, 12)",
    "cut within a number": "substr(vector, 1, 7)",
    "not a number": "x'0000c07f0000c07f0000c07f0000c07f'",
    "text": "CAST(x'ff00fe' AS TEXT)",
    "a number": "7",
}


@pytest.fixture
def embed(project, empty_cache):
    write_model(project, embedder_graph())

    def run():
        with open_embedder(open_suite(project.root, {"embedding.model": "m"})) as embedder:
            return np.array(embedder.embed_documents(TEXTS)).tolist(), embedder.newly_embedded

    return run


def execute(folder, script):
    with closing(sqlite3.connect(next(folder.glob("*.sqlite")))) as database:
        database.executescript(script)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_vector_is_embedded_again(embed, empty_cache, capsys, damage):
    vectors, _ = embed()
    execute(empty_cache, f"UPDATE vectors SET vector = {DAMAGE[damage]} WHERE rowid = 1")
    assert embed() == (vectors, 1)
    assert "1 cached vector failed the check" in capsys.readouterr().err
    assert embed() == (vectors, 0)
    assert not capsys.readouterr().err


def test_a_vector_with_no_checksum_or_another_texts_is_never_used(embed, empty_cache):
    vectors, _ = embed()
    execute(empty_cache, "DROP TABLE checksums")
    assert embed() == (vectors, 4)
    execute(empty_cache, "UPDATE vectors SET vector = (SELECT vector FROM vectors WHERE vector != x'' LIMIT 1)")
    assert embed() == (vectors, 3)


def test_a_damaged_file_starts_again(embed, empty_cache, capsys):
    vectors, _ = embed()
    next(empty_cache.glob("*.sqlite")).write_bytes(b"no database" * 1000)
    assert embed() == (vectors, 4)
    assert "starts again empty" in capsys.readouterr().err
    assert embed() == (vectors, 0)


def test_a_cache_that_cannot_be_made_costs_a_warning(embed, empty_cache, capsys):
    empty_cache.write_text("a file")
    assert embed()[1] == 4
    assert "RAGSNAP_CACHE_DIR" in capsys.readouterr().err


def test_what_is_still_to_embed_is_counted(embed, project):
    embed()
    with open_embedder(open_suite(project.root, {"embedding.model": "m"})) as embedder:
        assert embedder.count_uncached([*TEXTS, "dog dog", "dog dog", "kitten"]) == 2
