import os
from collections import Counter

from support import HANDBOOK


def test_loop_reads_each_document_at_most_twice(handbook, monkeypatch):
    handbook.run("loop").expect(0)
    handbook.run("baseline-update").expect(0)
    # The cause of a lost keyword is looked for in the corpus, by eval and again by diff.
    handbook.corpus({"ops/tls.md": "# Certificates\n\nError ERR_7741 means it lapsed.\n"})
    opened, real_open = Counter(), os.open

    def counting_open(path, *arguments, **options):
        opened[str(path).rpartition("cases/corpus/")[2]] += 1
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", counting_open)
    handbook.run("loop").expect(1, "Seeded 5 documents", "renew the TLS")
    assert {opened[name] for name in HANDBOOK} <= {1, 2}
