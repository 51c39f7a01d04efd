"""Markdown as MkDocs, Docusaurus, Hugo and Obsidian show it."""

import sys

import pytest

from ragsnap.base.errors import InputError
from ragsnap.engine.documents.markdown import sections
from ragsnap.engine.documents.reading import read_corpus, why_passed_over
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.corpus.files import fingerprint
from ragsnap.suite.suite import open_suite
from support import ROOT, case, process

PARTS = {
    "parts/fee.md": "---\ntitle: Fee\n---\n\nTwo tokens.\n",
    "parts/lines.txt": "one\ntwo\nthree\nfour\n",
    "parts/code.py": "import os\n# --8<-- [start:main]\n    run()\n# --8<-- [end:main]\n",
    "parts/nested.md": 'Outer.\n--8<-- "parts/fee.md"\n',
    "parts/_hello.mdx": "import Fee from './fee.md'\n\nHello {props.name}. <Fee />\n",
    "parts/marked.md": "Before\n<!--a-->\n# Within\n\nText\n<!--b-->\nAfter",
    "notes/Pool rules.md": "## Caps\n\nWear one.\n\n### Sizes\n\nAny.\n\n## Food\n\n- Fruit ^fruit\n- Nuts\n",
}


def read(project, page, name="guide/page.md"):
    project.corpus(PARTS | {name: page})
    return next(each for each in read_corpus(open_suite(project.root, {})) if each.doc_id == name)


def shown(project, page):
    """Each heading is written as <name>."""
    document = read(project, page)
    parts = sections(document.text, document.kind)
    lines = (line for part in parts for line in (f"<{part.headings[-1][1]}>" if part.headings else "", part.body))
    return "\n".join(filter(None, lines))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('--8<-- "parts/fee.md"', "Two tokens."),
        ("--8<-- 'docs/parts/fee.md'", "Two tokens."),
        ('---8<--- "fee.md"', "Two tokens."),
        ("--8<--\nparts/fee.md\n; parts/code.py\nparts/lines.txt:4\n--8<--", "Two tokens.\n\nfour"),
        ('--8<-- "parts/lines.txt:2:3"', "two\nthree"),
        ('--8<-- "parts/lines.txt::1,4:4"', "one\nfour"),
        ('```py\n--8<-- "parts/code.py:main"\n```', "```py\nrun()\n```"),
        ('```py\n--8<-- "parts/code.py"\n```', "```py\nimport os\n    run()\n```"),
        ('--8<-- "parts/nested.md"', "Outer.\nTwo tokens."),
        ('> --8<-- "parts/nested.md"', "> Outer.\n> Two tokens."),
        ('!!! note "Cost"\n\n    --8<-- "parts/nested.md"', "Cost\n\nOuter.\nTwo tokens."),
        ('Once.\n\n--8<-- "guide/page.md"', "Once."),
        ("<!-- --8<-- [start:a] -->\nKept.\n<!-- --8<-- [end:a] -->", "Kept."),
        (';--8<-- "parts/fee.md"', '--8<-- "parts/fee.md"'),
        ('```\n--8<-- "your-file.md"\n```', '```\n--8<-- "your-file.md"\n```'),
        ('Write `{% include "parts/fee.md" %}`.', 'Write `{% include "parts/fee.md" %}`.'),
        ('<!--\n--8<-- "parts/marked.md"\n-->\nKept.', "Kept."),
        ('{%\n  include-markdown "../parts/marked.md"\n  start="<!--a-->"\n  end="<!--b-->"\n%}', "<Within>\nText"),
        ("It costs: {% include 'parts/fee.md' %}", "It costs: Two tokens."),
        ("{!parts/fee.md!}", "Two tokens."),
        ("import Fee from '../parts/fee.md';\n\n<Fee />", "Two tokens."),
        ("import Hi from '@site/docs/parts/_hello.mdx'\n\n<Hi name=\"Ann\"></Hi>", "Hello Ann. Two tokens."),
        ("import Fee from '../parts/fee.md'\n\n```\n<Fee />\n```", "```\n<Fee />\n```"),
        ("import Fee, {toc} from './fee.md'\n\n<Fee n={1 / 2}>\n\nCash.\n\n</Fee>", "Two tokens.\n\nCash."),
        ('{{% include "/parts/fee" %}}', "Two tokens."),
        ('{{< readfile file="/content/parts/fee.md" >}}', "Two tokens."),
        ("![[fee]]", "Two tokens."),
        ("![[pool rules#Caps]]", "<Caps>\nWear one.\n<Sizes>\nAny."),
        ("![[Pool rules#^fruit]]", "- Fruit"),
    ],
)
def test_an_include_reads_as_what_it_brings_in(project, page, expected):
    assert shown(project, page) == expected


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('## Hours {{% badge color="red" %}}\n\nNine.', "<Hours>\nNine."),
        ('{{% alert title="Mind"\n  color="red" %}}\nHot.\n{{% /alert %}}', "Mind\nHot."),
        ('{{< tabs >}}\n{{< tab "Linux" >}}\nRun it.\n{{< /tab >}}\n{{< /tabs >}}', "Linux\nRun it."),
        ('A {{< glossary_tooltip text="pod" term_id="x" >}} runs.{{< youtube x1 >}}', "A pod runs."),
        ('See [towels]({{< relref "towels.md" >}}).', "See [towels](towels.md)."),
        ("{{< highlight sh >}}\n# no heading\n{{< /highlight >}}", "~~~~\n# no heading\n~~~~"),
        ("A{{< comment >}}\n# secret\n{{< /comment >}}.", "A."),
        ("A{% comment %}secret{% endcomment %}{# secret #}.", "A."),
        ("{% raw %}{% if a %}{% endraw %}", "{% if a %}"),
        ("Write `{{</* note */>}}` or `{{< x >}}`.", "Write `{{< note >}}` or `{{< x >}}`."),
        ("{{< a " + '"b" ' * 60 + "never closed", "{{< a " + '"b" ' * 60 + "never closed"),
        ("Node {{ $labels.node }} is down.", "Node {{ $labels.node }} is down."),
        ("!!! warning\n\n    Hot. <!-- secret -->\n\nCold.", "Warning\n\nHot.\n\nCold."),
        (
            '=== "Mac"\n\n    ??? tip "More"\n        Brew.\n\n=== "Linux"\n    Apt.',
            "Mac\n\nMore\nBrew.\n\nLinux\nApt.",
        ),
        ("[Go](a.md){ .md-button }\n\n[TOC]\n\n## Plans { #plans }\nFree.", "[Go](a.md)\n<Plans>\nFree."),
        (":::tip[Save]\nEarly.\n:::\n\n:::note\n\nOften.\n\n:::", "Save\nEarly.\n\nNote\n\nOften."),
        ("/// tip | Save\nEarly.\n///\n\n> [!NOTE]\n> Often.", "Save\nEarly.\n\n> Note\n> Often."),
        ("[![Build](a.svg)](b) and\n[!x](y)", "[![Build](a.svg)](b) and\n[!x](y)"),
        ('So:\n\n    {% if a %}\n    {% include "a.html" %}', 'So:\n\n    {% if a %}\n    {% include "a.html" %}'),
        ("See [[Caps]].\n\nWrite %% for a sign.", "See Caps.\n\nWrite %% for a sign."),
        ("Open.\n\n%% \nsecret\n%% ", "Open."),
        ('<Tabs>\n<TabItem value="a" label="Apple">\nRed. {/* secret */}\n</TabItem>\n</Tabs>', "Apple\nRed."),
        ("> [!warning]- Hot\n> Mind it. ^a1b2c3", "> Hot\n> Mind it."),
        ("[[Towels|The rules]], [[Caps#Size]]. ![[map.png|300]]", "The rules, Caps > Size."),
        ("Open. %%ask about the bench%%\n\n%%\n# Secret\n\n![[fee]]\n%%\n\n`%%time`", "Open.\n\n`%%time`"),
        ("Write %% for a sign, as in 50%% off.", "Write %% for a sign, as in 50%% off."),
        ("if [[ -f a ]] then x[[1]](2), a ^ b and e ^2", "if [[ -f a ]] then x[[1]](2), a ^ b and e ^2"),
    ],
)
def test_markup_and_comments_are_not_text(project, page, expected):
    assert shown(project, page) == expected


def test_in_a_vault_every_comment_is_one(project):
    project.corpus({".obsidian/app.json": "{}"})
    assert shown(project, "Open%% secret %%.\n\n```\n%% code\n```\n\n%%never closed\n\nsecret") == (
        "Open.\n\n```\n%% code\n```"
    )


def test_an_include_never_leaves_the_corpus_and_is_named(project):
    project.settings('[corpus]\ninclude = ["**/*"]\n')
    outside = project.write("cases/private.md", "Private")
    project.corpus({".env": "Private", "golden.csv": "query,expected\nPrivate,a.md"})
    paths = ["../private.md", "../../private.md", str(outside), ".env", "golden.csv", "https://example.com/a.md"]
    document = read(project, "\n".join(f'--8<-- "{path}"' for path in paths))
    assert not document.text.strip()
    assert "../private.md" in document.warnings[0]


def test_includes_that_multiply_are_refused(project):
    project.corpus({f"{level}.md": f"![[{level + 1}]]\n" * 10 for level in range(9)} | {"9.md": "x"})
    with pytest.raises(InputError, match=r"0\.md: .*1,000"):
        list(read_corpus(open_suite(project.root, {})))


@pytest.mark.parametrize("exclude", ["[]", '["parts/**"]'])
def test_an_edit_to_a_snippet_reaches_the_page(project, model, exclude):
    project.settings(f"[corpus]\nexclude = {exclude}\n")
    project.corpus({"a.md": '# Lockers\n\n--8<-- "parts/fee.md"', "b.md": "Towels", "parts/fee.md": "Two tokens."})
    project.cases(case("lockers", ["a.md"])).run("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    project.corpus({"parts/fee.md": "Three coins."})
    # With -S no installed package can be imported.
    stale = process(sys.executable, "-S", ROOT / "scripts" / "run.py", "diff", "--suite", project.root)
    assert "b.md" not in stale.expect(2, "a.md").text
    project.run("snapshot").expect(0)
    assert [each["content"] for each in project.blocks("lockers") if each["docId"] == "a.md"] == [
        "Lockers\n\nThree coins."
    ]


def test_a_snippet_that_no_page_uses_changes_nothing(project):
    project.settings('[corpus]\nexclude = ["parts/**"]\n')

    def state(text):
        suite = open_suite(project.corpus({"a.md": "![[b]]", "b.md": "B", "parts/c.md": text}).root, {})
        return fingerprint(suite), document_digests(suite)

    assert state("One") == state("Two")


@pytest.mark.parametrize(
    ("front_matter", "is_hidden"),
    [
        ("---\ndraft: true\n---", True),
        ("---\nDraft: True # for now\n---", True),
        ("+++\ndraft = true\n+++", True),
        ('{\n  "draft": true\n}', True),
        ("---\nunlisted: true\n---", True),
        ("---\nsearch:\n  exclude: true\n---", True),
        ("---\nsearch: {exclude: yes}\n---", True),
        ("---\npublish: false\n---", True),
        ("+++\n[build]\nrender = 'never'\n+++", True),
        ("---\ntitle: a: b\nsearch:\n  exclude: true\n---", True),
        ("---\ndraft: false\npublish: true\n---", False),
        ("---\nsearch:\n  boost: 2\nreview:\n  draft: true\n---", False),
        ("---\ndescription: |\n  draft: true\n---", False),
        ("---\nbookHidden: true\nhide: [toc]\n---", False),
    ],
)
def test_a_page_that_its_front_matter_hides_is_passed_over(project, front_matter, is_hidden):
    document = read(project, f"{front_matter}\nText", "a.md")
    assert document.text == ("" if is_hidden else "Text")
    assert ("front matter" in why_passed_over(open_suite(project.root, {}), "a.md")) == is_hidden


def test_seed_names_a_hidden_page_each_time(project, model):
    project.corpus({"a.md": "Towels", "new.md": "---\ndraft: true\n---\nPrices double."})
    project.run("seed").expect(0, "1 document", "new.md", "draft: true")
    project.corpus({"a.md": "Caps"}).run("seed").expect(0, "1 document", "new.md")
    project.corpus({"new.md": "Prices double."}).run("seed").expect(0, "2 documents")
