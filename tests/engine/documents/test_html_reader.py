import pytest

from ragsnap.engine.documents.converted import UnreadableError
from ragsnap.engine.documents.markdown import sections
from ragsnap.engine.documents.readers.html import read_html


def text(html):
    return read_html(html.encode(), bytes.decode).text


def shown(html):
    return "\n\n".join(filter(None, (part.body for part in sections(text(html), "converted"))))


def test_a_page_gives_its_headings_lists_code_and_links():
    page = read_html(
        b"""<title>Disk | Wiki</title><meta name="description" content="When it fills">
        <h1>Disk <em>full</em><a class="headerlink" href="#disk">#</a></h1>
        <p>Set <code>max_size</code> to 10<sup>6</sup>,<br>or see <a href="../logs.html#x">the logs</a>.
        <ol start="3"><li><p>Stop it</p><ul><li>gently</ul><li>Start it</ol>
        <h2>Code</h2><pre>a &lt; b\n  <b>c</b></pre><dl><dt>term<dd>meaning</dl>""",
        bytes.decode,
    )
    assert page.text == (
        "# Disk full\n\nSet max_size to 10^6,\nor see [the logs](<../logs.html#x>).\n\n"
        "3. Stop it\n  - gently\n4. Start it\n\n## Code\n\n```\na < b\n  c\n```\n\nterm\nmeaning"
    )
    assert (page.fallback_title, page.description) == ("Disk | Wiki", "When it fills")


@pytest.mark.parametrize(
    "junk",
    [
        "<script>var junk = '<p>junk</p>'</script>",
        "<style>.junk {}</style>",
        "<noscript>junk</noscript>",
        "<!-- junk -->",
        "<nav>junk</nav>",
        "<header><a href='/'>junk</a></header>",
        "<footer>junk</footer>",
        "<div class='footer'>junk</div>",
        "<div role='navigation'>junk</div>",
        "<ul class='main-menu'><li><a href='/a'>junk</a><li><a href='/b'>junk</a></ul>",
        "<aside><a href='/a'>junk</a></aside>",
        "<p hidden>junk</p>",
        "<p style='color: red; display: none'>junk</p>",
        "<template><p>junk</p></template>",
        "<button>junk</button>",
        "<p>Next: <a href='b.html' accesskey=n rel=next>junk</a></p>",
        "<table summary='Navigation footer'><tr><td>junk</table>",
        "<header><h2><a href='/'>junk</a></h2></header>",
        "<div class='site-header'><a href='/'>junk</a></div>",
        "<svg><title>junk</title><desc>junk</desc><style>junk</style></svg>",
        "<span class='material-icons'>junk</span>",
        "<img src='data:image/png;base64,junk'>",
    ],
)
def test_menus_scripts_and_what_is_hidden_are_not_content(junk):
    assert text(f"<body>{junk}Before <div><p>Kept.</p>{junk}</div> after") == "Before\n\nKept.\n\nafter"


@pytest.mark.parametrize(
    "html",
    [
        "<div id='menu'><p>Kept.</p></div>",
        "<aside>Kept.</aside>",
        "<article><footer>Kept.</footer></article>",
        "<div role='tabpanel' hidden>Kept.</div>",
        "<button aria-expanded='false'>Kept.</button>",
        "<html><body></body></html><p>Kept.",
        "<table><tr><td><table><tr><td>Kept.</table></table>",
        "<div>Site</div><main>Kept.</main><div>Legal</div>",
        "<main></main>Kept.",
        "<img hidden>&#1;Kept.",
        "<meta charset=utf-8><main>Kept.</main>",
        "<title>No body tag</title><section>Kept.</section>",
        "<div class='card-header'><a href='#answer'>Kept.</a></div>",
        "<div class='has-sidebar'><a href='#a'>Kept.</a></div>",
        "<p><button>Kept.</button>",
        "<svg><text>Kept.</text></svg>",
        "<font>" * 1500 + "Kept.",
    ],
    ids=lambda html: html[:30],
)
def test_content_in_odd_places_is_kept(html):
    assert text(html) == "Kept."


def test_the_top_heading_may_stand_outside_the_main_part():
    assert text("<header><h1>Disk</h1><a href='/'>Home</a></header><main>Text</main>") == "# Disk\n\nText"


def test_the_sites_header_goes_and_a_sections_header_stays():
    assert text("<header><h1>Acme</h1>Since 1950</header><article><h1>Disk</h1>Text</article>") == "# Disk\n\nText"
    assert text("<div><header><h2>Causes</h2></header>Text</div>") == "## Causes\n\nText"


def test_words_stay_apart_where_a_menu_stood_between_them():
    assert text("one<nav>junk</nav>two<footer>junk</footer>three") == "one\n\ntwo\n\nthree"


@pytest.mark.parametrize("literal", ["# x", "\\# x", "```", "a &lt;!-- b --&gt; c", "*a*_b_ [0](x)", "import 'x'"])
def test_text_that_looks_like_markdown_stays_text(literal):
    expected = literal.replace("&lt;", "<").replace("&gt;", ">")
    assert shown(f"<p>{literal}<p><a href='x.html'>Link</a><pre>```\n# y</pre>") == (
        f"{expected}\n\nLink\n\n````\n```\n# y\n````"
    )


def test_each_row_of_a_table_makes_sense_alone():
    table = """<table><caption>Limits</caption>
      <tr><th rowspan=2>Plan<th colspan=2>Calls <tr><th>day<th>month
      <tr><td rowspan=2>Free<td>1<td><p>a|b</p><p>c</p> <tr><td><td>30 <tr><td colspan=3>Ask us</table>"""
    assert text(table) == (
        "Limits\n\n| Plan | Calls day | Calls month |\n| --- | --- | --- |\n"
        "| Free | 1 | a\\|b c |\n| Free | | 30 |\n| Ask us | | |"
    )


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [("shift_jis", "shift_jis", "容量"), ("iso-8859-1", "cp1252", "“café”"), ("iso-8859-1", "utf-8", "café")],
)
def test_the_declared_encoding_is_used_unless_the_bytes_are_utf8(declared, encoding, word):
    assert read_html(f"<meta charset={declared}><p>{word}".encode(encoding), bytes.decode).text == word


def test_text_beyond_the_parsers_depth_is_not_dropped_in_silence():
    with pytest.raises(UnreadableError, match="nested too deeply"):
        text("<div>" * 5000 + "Deep")


@pytest.mark.parametrize("html", ["", " ", "<!-- -->", "<script>app()</script>"])
def test_an_empty_page_is_empty(html):
    assert text(html) == ""


@pytest.mark.parametrize("index", ["<div class='genindex-jumpbox'>", "<table class='indextable'><tr><td>"])
def test_a_generated_index_is_passed_over(index):
    with pytest.raises(UnreadableError, match="nothing but links"):
        text(f"<h1>Index</h1>{index}<a href='a.html'>A</a>")


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [
        ("x-sjis", "cp932", "手順①"),
        ("euc-kr", "cp949", "똠얌"),
        ("iso-2022-jp", "iso2022_jp", "容量"),
        ("gb2312", "gb18030", "㐀"),
        ("x-user-defined", "cp1252", "café"),
    ],
)
def test_an_encoding_is_read_as_browsers_read_it(declared, encoding, word):
    assert read_html(f"<meta charset={declared}><p>{word}".encode(encoding), bytes.decode).text == word


STREAMED = """<main><!--$?--><template id="B:0"></template>Loading<p>now</p><!--/$--><p>End</p></main>
<div hidden id="S:0"><p>One</p><template id="P:1"></template></div><div hidden id="S:1"><p>Two</p></div>"""
CONFLUENCE = """<ac:structured-macro ac:name="code"><ac:parameter ac:name="language">sh</ac:parameter>
<ac:parameter ac:name="title">Purge</ac:parameter><ac:plain-text-body><![CDATA[a <b> && c[0]]]></ac:plain-text-body>
</ac:structured-macro><ac:task-list><ac:task><ac:task-id>7</ac:task-id><ac:task-status>complete</ac:task-status>
<ac:task-body>Read <ac:link><ri:page ri:content-title="Setup" /></ac:link> by <time datetime="2031-03-04" />
</ac:task-body></ac:task></ac:task-list>"""


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (STREAMED, "One\n\nTwo\n\nEnd"),
        (CONFLUENCE, "Purge\n\n```\na <b> && c[0]\n```\n\n- ☒ Read Setup by 2031-03-04"),
        ("<x-card><template shadowrootmode=open>Inside</template></x-card>", "Inside"),
        ("<iframe srcdoc='<p>Inside'></iframe>", "Inside"),
        ("<script src='a.js'/><p>After</p>", "After"),
        ("<input value=Ann><input type=hidden value=x><select><option>S<option selected>M</select>", "Ann M"),
        ("<input type=checkbox checked>Dogs <input type=radio>Cats", "☒ Dogs ☐ Cats"),
        ("<li>Press <button>Save</button></li>", "- Press Save"),
        ("<ol type=a start=2><li>x<li value=27>y</ol><ol reversed><li>x<li>y</ol>", "b. x\naa. y\n\n2. x\n1. y"),
        ("fee<sup>1</sup> 2<sup>n+1</sup> 3<sup>rd</sup> 5 m<sup>2</sup> H<sub>2</sub>O", "fee^1 2^(n+1) 3rd 5 m2 H2O"),
        ("<sup>1</sup>5 days", "1 5 days"),
        ("<del>10</del><ins>20</ins>", "~~10~~20"),
        ("<math><mn>2</mn><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>x</mi><mn>3</mn></msup></math>", "2 1/2 x^3"),
        ("<ruby>漢<rt>かん</rt></ruby>字", "漢字"),
        ("<div style='display: flex'><b>12</b><b>34</b></div><b>5</b><b>6</b>", "12 34\n\n56"),
        ("<style>.card .tag { display: inline-block }</style><i class=tag>red</i><i class=tag>big</i>", "red big"),
        ("<a href=a>One</a><a href=b>Two</a><label>3</label>4<img src=x>5", "One Two 3 4 5"),
    ],
    ids=lambda value: value[:20],
)
def test_the_text_is_what_a_browser_shows(html, expected):
    assert shown(html) == expected


def test_a_page_that_waits_for_its_script_gets_a_warning():
    pages = ["<p>Loading...</p><script src=app.js></script>", "<p>Closed today.</p><script src=app.js></script>"]
    assert [len(read_html(page.encode(), bytes.decode).warnings) for page in pages] == [1, 0]


def test_a_small_table_that_unfolds_into_a_vast_one_is_refused():
    with pytest.raises(UnreadableError, match="more than"):
        text("<table><tr>" + "<td rowspan=99999>text" * 100 + "<tr>" * 20_000)


@pytest.mark.parametrize(
    "html",
    [
        "<button>Is it open?</button><div><p>Yes.</p></div>",
        "<div><button><span>Is it open?</span></button><div style='display: none'>Yes.</div></div>",
        "<div><header><button>Is it open?</button></header><div hidden>Yes.</div></div>",
        "<button aria-controls=a>Is it open?</button><button>Close</button><p id=a hidden>Yes.</p>",
        "<button class=accordion>Is it open</button><div hidden>Yes.</div>",
        "<div class=faq-item><button>Is it open</button><div>Yes.</div></div>",
        "<button data-bs-toggle=collapse>Is it open</button><p>Yes.</p><p hidden>No.</p>",
    ],
)
def test_a_question_in_a_button_is_text_and_so_is_the_answer_that_it_unfolds(html):
    assert text(f"{html}<div><button>Copy</button></div>").replace("?", "") == "Is it open\n\nYes."
