from textwrap import dedent

import pytest
from docutils.parsers.rst import directives

from ragsnap.engine.documents.converted import UnreadableError
from ragsnap.engine.documents.readers.rst import read_rst


def text(source, **files):
    return read_rst(dedent(source), files.get).text


def test_sections_tables_and_code(capsys):
    source = """
        :orphan:

        Disk
        ====

        .. a comment
        .. |it| replace:: the volume

        Grow |it|, see `the guide <guide.html>`_ and missing_::

            grow --now

        Limits of it
        -----

        ====  ====
        Plan  Size
        ====  ====
        Free  1 GB
        ====  ====
    """
    assert text(source) == (
        "# Disk\n\nGrow the volume, see [the guide](<guide.html>) and missing:\n\n```\ngrow --now\n```\n\n"
        "## Limits of it\n\n| Plan | Size |\n| --- | --- |\n| Free | 1 GB |"
    )
    assert capsys.readouterr() == ("", "")


def test_sphinx_markup_reads_as_on_the_built_page():
    source = """
        .. toctree::
           :maxdepth: 2

           junk

        .. py:function:: join(a, *rest)
           :noindex:

           Like :func:`~os.path.join`, see :ref:`the notes <junk>` and :doc:`Paths <paths>`.

           .. versionadded:: 3.2

        .. code-block:: python
           :linenos:
           :caption: An example

           join("a")

        .. warning:: It is *slow*.
    """
    before = directives.directive
    assert text(source) == (
        "join(a, *rest)\nLike join, see the notes and [Paths](<paths.rst>).\n\nAdded in version 3.2\n\n"
        'An example\n\n```\njoin("a")\n```\n\nWarning: It is slow.'
    )
    assert directives.directive is before


@pytest.mark.parametrize(
    "source",
    [
        "+---+\n| kept |\n+---+",
        ".. list-table::\n   :no-such-option:\n\n   * - kept",
        ".. unheard-of::\n\n   kept",
        ".. note::\n   kept",
        ".. code-block:: sh\n   kept",
        ".. code::\n   kept",
        ".. raw:: html\n\n   <p>kept<script>junk()</script>",
        ".. only:: html\n\n   kept\n   ====\n\n   Text.",
        "*kept",
        ".. py:module:: junk\n   :synopsis: junk\n\n   kept",
        ".. autoclass:: Disk\n\n   kept",
        ".. |junk| date::\n\nkept |junk|",
        ".. role:: raw-html(raw)\n\n:raw-html:`<b class='junk'>kept</b>`",
    ],
)
def test_faulty_or_unknown_markup_loses_no_text(source):
    assert "kept" in text(source)
    assert "junk" not in text(source)


def test_an_include_is_read_only_through_the_corpus():
    files = {"parts/a.rst": "Part\n====\n\n.. include:: b.rst", "parts/b.rst": "Inner.", "loop": ".. include:: loop"}
    read = read_rst(".. include:: parts/a.rst\n.. include:: ../out.rst\n.. include:: loop\n\nEnd.", files.get)
    assert read.text == "# Part\n\nInner.\n\nEnd."
    assert read.warnings == ("includes that are not documents of the corpus were not read: ../out.rst",)


def test_no_directive_reads_a_file_or_an_address(tmp_path, serve):
    service = serve(lambda request: b"secret")
    (tmp_path / "private").write_text("secret")
    sources = [f".. {name}:: {tmp_path}/private" for name in ("include", "literalinclude")]
    for option in (f":file: {tmp_path}/private", f":url: {service.url}"):
        sources += [f".. raw:: html\n   {option}", f".. csv-table::\n   {option}"]
    sources.append(f".. figure:: {service.url}/a.png\n   :figwidth: image")
    read = read_rst("\n\n".join(sources), lambda path: None)
    assert read.text == ""
    assert read.warnings[0].endswith(f"were not read: {tmp_path}/private, {service.url}")
    assert service.requests == []


def test_options_and_raw_html_keep_their_shape():
    assert text("-b FILE, --bee=FILE  Where") == "-b FILE, --bee=FILE\nWhere"
    raw = ".. raw:: html\n\n   <h2>Plans</h2><table><tr><th>a<th>b<tr><td>c<td>d</table>"
    assert text(raw) == "## Plans\n\n| a | b |\n| --- | --- |\n| c | d |"


def test_substitutions_that_multiply_are_refused():
    steps = "".join(f".. |s{step + 1}| replace:: {f'|s{step}| ' * 10}\n" for step in range(9))
    with pytest.raises(UnreadableError, match="more than"):
        read_rst(f".. |s0| replace:: x\n{steps}\n|s9|", lambda path: None)
