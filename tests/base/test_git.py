"""The scratch copy of a commit, in the kinds of clone that keep a large repository usable."""

import hashlib
import os
import shutil

import pytest

from ragsnap.base.git import GitError, Repository
from support import Project, commit, git

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


@pytest.fixture(autouse=True)
def _no_configuration(monkeypatch):
    for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
        monkeypatch.setenv(name, os.devnull)


def unpacked(clone, folder):
    status = git(clone, "status", "--porcelain").out
    Repository(clone).unpack(git(clone, "rev-parse", "HEAD~").out.strip(), folder)
    assert git(clone, "status", "--porcelain").out == status
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("how", [["docs"], ["--sparse-index", "docs"], ["--no-cone", "/docs/"]], ids=" ".join)
def test_a_sparse_checkout_leaves_the_same_files_out_and_unfetched(tmp_path, how):
    origin = Project(tmp_path / "origin")
    git(origin.root, "init", "-q")
    git(origin.root, "config", "uploadpack.allowFilter", "true")
    for version in ("old", "new"):
        for name in ("docs/page.md", f"docs/{version}.md", "app/huge.bin"):
            origin.write(name, f"{version} {name}")
        commit(origin.root)
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--filter=blob:none", "--sparse", origin.root.as_uri(), clone)
    git(clone, "sparse-checkout", "set", *how)
    assert unpacked(clone, tmp_path / "copy") == {"docs/page.md": "old docs/page.md", "docs/old.md": "old docs/old.md"}
    assert git(clone, "rev-list", "--objects", "--missing=print", "HEAD").out.count("?") == 2


@pytest.fixture
def lfs_clone(tmp_path):
    """It has fetched the files of docs/ and no others. The last commit changed and deleted some."""
    origin = Project(tmp_path / "origin")
    git(origin.root, "init", "-q")
    git(origin.root, "lfs", "install", "--local")
    git(origin.root, "lfs", "track", "*.bin")
    for name in ("docs/same.bin", "docs/edited.bin", "docs/gone.bin", "film/same.bin", "film/edited.bin"):
        origin.write(name, f"old {name}")
    commit(origin.root)
    (origin.root / "docs/gone.bin").unlink()
    for name in ("docs/edited.bin", "film/edited.bin"):
        origin.write(name, f"new {name}")
    commit(origin.root)
    git(tmp_path, "clone", "-q", origin.root.as_uri(), "clone")
    git(tmp_path / "clone", "lfs", "install", "--local")
    git(tmp_path / "clone", "lfs", "pull", "--include=docs")
    return tmp_path / "clone"


@needs_lfs
@pytest.mark.parametrize("skips_smudge", ["0", "1"])
def test_only_the_lfs_files_that_the_checkout_uses_are_fetched(lfs_clone, tmp_path, monkeypatch, skips_smudge):
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", skips_smudge)
    files = unpacked(lfs_clone, tmp_path / "copy")
    used = ["docs/edited.bin", "docs/gone.bin", "docs/same.bin"]
    assert sorted(name for name, text in files.items() if text == f"old {name}") == used
    fetched = {path.name for path in (lfs_clone / ".git/lfs/objects").rglob("*") if path.is_file()}
    texts = [*(f"old {name}" for name in used), "new docs/edited.bin"]
    assert fetched == {hashlib.sha256(text.encode()).hexdigest() for text in texts}


@needs_lfs
def test_an_lfs_file_that_is_needed_and_cannot_be_fetched(lfs_clone, tmp_path):
    shutil.rmtree(tmp_path / "origin/.git/lfs")
    with pytest.raises(GitError, match=r"docs/(edited|gone)\.bin"):
        unpacked(lfs_clone, tmp_path / "copy")
