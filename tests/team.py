"""A suite in a git repository, whose source is a loopback service that searches its corpus by shared words."""

import re
import shutil

from support import Project, case, commit, git

TOPICS = {
    "ops/disk.md": "Expand the volume when the disk is full, and delete old logs to free some space.",
    "ops/tls.md": "Renew the certificate before it expires, since a lapsed one stops every secure connection.",
    "ops/deploy.md": "Roll back a bad release with one command, and tell the people on call about it.",
    "billing/refund.md": "A refund returns money to the card of the customer within five working days.",
    "billing/invoice.md": "An invoice goes out by email on the first day of each month, with all taxes.",
}
CASES = [
    case("disk", ["ops/disk.md"], query="disk full", maxRank=1, expectedKeywords=["expand the volume"]),
    case("tls", ["ops/tls.md"], query="certificate expires", maxRank=1),
    case("refund", ["billing/refund.md"], query="refund money", maxRank=1),
    case("invoice", ["billing/invoice.md"], query="invoice email", maxRank=1),
]


class Team(Project):
    def __init__(self, root, serve, repository=None):
        super().__init__(root)
        self.repository = repository or root
        self.service = serve(self._search)
        self.configure().corpus(TOPICS).cases(*CASES)
        git(self.repository, "init", "-q")

    def texts(self):
        corpus = self.root / "cases/corpus"
        return {path.relative_to(corpus).as_posix(): path.read_text() for path in corpus.rglob("*.md")}

    def _search(self, request):
        texts, words = self.texts(), request.body["query"].split()
        counts = {doc: sum(word in words for word in re.findall(r"\w+", text.lower())) for doc, text in texts.items()}
        ranked = sorted((doc for doc in texts if counts[doc]), key=lambda doc: (-counts[doc], doc))
        return {"blocks": [{"docId": doc, "content": texts[doc]} for doc in ranked], "searchMode": "hybrid"}

    def configure(self, more=""):
        self.settings(f'[lookup]\nsource = "http"\nurl = "{self.service.url}/search"\n{more}')
        return self

    def git(self, *words, check=True):
        return git(self.repository, *words, check=check)

    def commit(self, message="change"):
        commit(self.repository, message)
        return self

    def edit_case(self, case_id, **fields):
        return self.cases(*(entry | fields if name == case_id else entry for name, entry in self.golden().items()))

    def move(self, old, new):
        target = self.root / "cases/corpus" / new
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.root / "cases/corpus" / old, target)
        return self

    def accept(self, *flags):
        """Records, updates the baseline and commits."""
        self.run("snapshot").expect(0)
        self.run("baseline-update", *flags).expect(0)
        return self.commit()

    def branch(self, name):
        self.git("checkout", "-q", "-b", name, "main")
        return self
