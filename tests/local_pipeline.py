"""A team's own pipeline: an ingest that writes an index inside the checkout, and a lookup that loads it on import."""

from support import commit, git
from team import CASES, TOPICS

INGEST = """import json, pathlib, sys
MOST = 1000
corpus, index = pathlib.Path(sys.argv[1]), pathlib.Path(__file__).parent / "index"
index.mkdir(exist_ok=True)
texts = {path.relative_to(corpus).as_posix(): path.read_text()[:MOST] for path in sorted(corpus.rglob("*.md"))}
(index / "texts.json").write_text(json.dumps(texts))
"""
LOOKUP = """import json, pathlib, re
TEXTS = json.loads((pathlib.Path(__file__).parent / "index/texts.json").read_text())
BANNED = []

def find(query):
    counts = {doc: sum(word in query.split() for word in re.findall(r"\\w+", TEXTS[doc].lower())) for doc in TEXTS}
    ranked = sorted((doc for doc in TEXTS if counts[doc] and doc not in BANNED), key=lambda doc: -counts[doc])
    return [{"docId": doc, "content": TEXTS[doc]} for doc in ranked]
"""


def with_ingest(project, local=True, ingest=INGEST):
    """Its commands must be spawned, since a process imports the lookup, and so loads the index, only once."""
    project.write("ingest.py", ingest)
    project.write("retrieval.py", LOOKUP)
    project.write(".gitignore", "index/\n__pycache__/\n")
    project.settings(
        '[lookup]\nsource = "python"\nfunction = "retrieval:find"\ningest = ["{python}", "ingest.py", "{corpus}"]\n'
        f"local-index = {str(local).lower()}\n"
    )
    git(project.root, "init", "-q")
    return project.corpus(TOPICS).cases(*CASES)


def with_baseline(project):
    project.spawn("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    commit(project.root)
    return project


def edit(project, name, old, new):
    assert old in project.text(name)
    project.write(name, project.text(name).replace(old, new))
