import pytest

from chartsieve.documents.html import read_html
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.records import Outcome
from tests.support.formats import FINDING, attachment, document, scan


def shows(sheet="", style=""):
    source = f'<style>{sheet}</style><p id="i" class="k w-1/2" style="{style}">{FINDING}</p>'
    return FINDING in read_html(source).passages[0].text


HIDING_STYLES = [
    "font-family:'/*';display:none;quotes:'*/'",
    "display:none;font-family:'a;display:block'",
    "display:none;background:url(a;display:block)",
    "display:none!important;display:block",
    "display:none;display:",
    r"\64 isplay:\00006Eone",
    "font-size:1e-1px",
    "font-size:+1px",
    "color:hsl(0 0% 100%)",
    "color:rgb(100%,100%,100%)",
    "color:whitesmoke;background:#f5f5f5",
    "color:#fff;background:rgba(0,0,0,0)",
    "color:#fff;background:#fff url(a.png)",
    "color:#0000",
    "color:transparent",
    "color:rgb(0 0 0 / 0%)",
]
HIDING_SHEETS = [
    "a{content:'}'} .k{display:none}",
    ".k{content:'{';display:none}",
    "a{content:'/*'} .k{display:none} b{content:'*/'}",
    "@charset 'utf-8'; .k{display:none}",
    "@import 'a.css'; .k{display:none}",
    r".\6b {display:none}",
    r".w-1\/2{display:none}",
    r"#\69 {display:none}",
    "a, /* b */ body\n.k{display:none}",
    ".k{display:none;b{color:red}}",
    ".k{display:none",
    "<!-- a{color:red} --> .k{display:none}",
    "<![CDATA[ a{color:red} .k{display:none} ]]>",
    "/* @import */ .k{color:white}",
]
SHOWING_STYLES = [
    "font-family:'a;display:none;'",
    "/* display:none; */",
    r"font-family:a\;display:none",
    "display:block!important;display:none",
    "background:rgba(0,0,0,.05)",
    "background:black url(paper.png)",
    "color:white;background:rgba(0,0,0,.8)",
    "color:white;background:oklch(20% 0 0)",
    "color:white;background:var(--dark)",
]
SHOWING_SHEETS = [
    "a{content:'} .k{display:none} '}",
    "a:not(b, .k, i){display:none}",
    "a[title=', .k,']{display:none}",
    "@media print{a{content:'}}'} .k{display:none}}",
    "@media screen{p{background:navy}} .k{color:white}",
    "@import 'dark.css'; .k{color:white}",
]


@pytest.mark.parametrize("style", HIDING_STYLES + SHOWING_STYLES)
def test_a_style_attribute_is_read_as_a_browser_reads_it(style):
    assert shows(style=style) == (style in SHOWING_STYLES)


@pytest.mark.parametrize("sheet", HIDING_SHEETS + SHOWING_SHEETS)
def test_so_is_a_sheet(sheet):
    assert shows(sheet) == (sheet in SHOWING_SHEETS)


def test_an_important_rule_outranks_the_attribute():
    assert shows(".k{display:none}", "display:block")
    assert not shows(".k{display:none!important}", "display:block")


@pytest.mark.parametrize("style", ["color:" + "(" * 5000, "top:" + "9" * 5000], ids=["deep", "long"])
def test_css_that_the_parser_cannot_take_is_unread(style):
    with pytest.raises(Unreadable, match="CSS"):
        shows(style=style)


@pytest.mark.parametrize("colour", ["rgb()", "hsl(1e999 1% 1%)", "color()", "rgb(none none none)", "hwb(/)"])
async def test_a_strange_colour_is_no_crash(colour):
    source = f'<p style="color:{colour}">{FINDING}</p>'
    scanned = await scan(document(attachment(source, "text/html")))
    assert scanned.outcome in (Outcome.CLEAN, Outcome.HELD)
