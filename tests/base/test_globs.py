import pytest

from ragsnap.base.globs import matcher


@pytest.mark.parametrize(
    ("pattern", "matched", "others"),
    [
        ("**/*", ["a.md", "a/b/c"], []),
        ("*.md", ["a.md"], ["docs/a.md", "a.mdx", "A.MD"]),
        ("**/*.md", ["a.md", "a/b/c.md"], ["a.txt"]),
        ("docs/**.md", ["docs/a.md", "docs/a/b.md"], ["a.md", "docs/a.txt"]),
        ("docs/**", ["docs/a", "docs/a/b"], ["docs", "docs2/a"]),
        ("docs", ["docs", "docs/a/b.md"], ["docs2", "old/docs"]),
        (".\\docs\\old\\", ["docs/old/a.md"], ["docs/older.md"]),
        ("**/drafts/**/*.md", ["drafts/a.md", "a/drafts/b/c.md"], ["a/drafts.md"]),
        ("{a,b}/*.{md,txt}", ["a/x.txt", "b/x.md"], ["c/x.md", "a/x.rst"]),
        ("v[0-9]/?.md", ["v1/a.md"], ["vx/a.md", "v1/ab.md"]),
        ("a[!x]b", ["ayb"], ["axb", "a/b"]),
        ("c++ {old} (1).md", ["c++ {old} (1).md"], ["c old 1.md"]),
    ],
)
def test_which_paths_a_pattern_matches(pattern, matched, others):
    assert list(filter(matcher([pattern]), matched + others)) == matched


def test_no_pattern_matches_nothing():
    assert not matcher([])("a.md")
