import difflib
import random

import pytest

from ragsnap.gate.explain.nearest import Nearest

WORDS = ["refund", "invoice", "disk", "volume", "label", "webhook", "secret", "rotate", "backup", "carrier", "quota"]


def names(count):
    return ["-".join(random.Random(number).sample(WORDS, 4)) + f"-{number}" for number in range(count)]


@pytest.mark.parametrize(
    ("name", "ids", "favoured", "expected"),
    [
        ("ops/disk.md", ["ops/tls.md", "storage/disks.md"], [], "storage/disks.md"),
        ("ops/disk.md", ["ops/tls.md", "billing/refund.md"], [], None),
        ("ops/disk.md", ["ops/DISK.html"], [], "ops/DISK.html"),
        ("old/b/index.md", ["new/a/index.md", "new/b/index.md"], ["new/a/index.md"], "new/b/index.md"),
        ("old/index.md", ["a/index.md", "b/index.md"], ["b/index.md"], "b/index.md"),
        ("old/step-12.md", ["new/step-12.md", "new/step-13.md"], ["new/step-13.md"], "new/step-12.md"),
        ("ops/outage.md", ["ops/outages.md", "security/outage.md"], ["ops/outages.md"], "ops/outages.md"),
        ("ops/disk.md", ["ops/tls.md"], ["gone/disk.md"], None),
        ("ops/rollback.md", ["ops/restore-backup.md"], ["ops/restore-backup.md"], None),
        ("ops/disk-full.md", ["ops/disk-space.md"], ["ops/disk-space.md"], "ops/disk-space.md"),
        ("4012", ["4013", "04012"], ["4013"], "04012"),
        ("4012", ["4013"], ["4013"], None),
    ],
)
def test_the_guess(name, ids, favoured, expected):
    assert Nearest(ids).find(name, favoured) == expected


def test_a_large_corpus_is_not_compared_whole(monkeypatch):
    compared, compare = [], difflib.SequenceMatcher.quick_ratio
    monkeypatch.setattr(difflib.SequenceMatcher, "quick_ratio", lambda self: compared.append(1) or compare(self))
    nearest = Nearest(f"new/{name}.md" for name in names(3000))
    for name in names(3000)[::30]:
        assert nearest.find(f"old/{name}.md") == f"new/{name}.md"
        assert nearest.find(f"new/{name}-old.md") == f"new/{name}.md"
    assert 100 <= len(compared) <= 100 * 11
