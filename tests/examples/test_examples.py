"""Each classic program against a plain Python oracle, and through `mrfast example`."""

import random
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

import mrfast
from mrfast.cli.main import group
from mrfast.examples.index import Index
from mrfast.examples.links import links
from mrfast.examples.pagerank import pagerank
from mrfast.examples.reverse_links import reverse_links
from mrfast.examples.term_vectors import TermVectors
from mrfast.examples.weblog import weblog
from mrfast.examples.words import words

VOCABULARY = ["ant", "bee", "éclair", "слон", "हिन्दी", "42", *(f"w{n}" for n in range(60))]
ENTRY = '10.0.0.1 - - [03/Mar/2024:09:15:02 +0100] "{}" 200 {}'


@pytest.fixture
def generator():
    return random.Random(7)


@pytest.fixture
def edges(generator):
    """With repeats, self-links, dead ends (from 30 up) and pages without links to them (to 4)."""
    return [(str(generator.randrange(30)), str(generator.randrange(5, 40))) for _ in range(200)]


def prose(generator, chosen):
    marks = [" ", ", ", "—", "... ", "\t", " (", "_"]
    cases = [str.lower, str.upper]
    return "".join(generator.choice(cases)(word) + generator.choice(marks) for word in chosen)


def test_weblog(engine, generator):
    urls = ["/", "/a?q=1&r=%20", "/a b.html", '/say\\"hi\\"', "http://example.com/é", "*"]
    hits = [(generator.choice(urls), generator.choice([0, 17, 2**63])) for _ in range(400)]
    lines = [
        ENTRY.format(
            f"{generator.choice(['GET', 'POST'])} {url}{generator.choice([' HTTP/1.1', ''])}",
            size or "-",
        )
        + generator.choice(["", " ", ' "http://example.org/" "Bot \\"x\\" 200 5"'])
        for url, size in hits
    ]
    malformed = [
        "noise",
        lines[0][:50],
        ENTRY.format("-", 0),
        ENTRY.format("GET /", "12x"),
        ENTRY.format("GET /", "12x") + ' "-" "agent" 200 5',
    ]
    traffic = dict(weblog(mrfast.parallelize([*malformed, "", *lines])).collect())
    sizes = {url: [size for hit, size in hits if hit == url] for url in urls}
    assert traffic == {url: (len(sent), sum(sent)) for url, sent in sizes.items()}
    assert mrfast.last_report().counters == {"weblog": {"malformed lines": len(malformed)}}


def test_index(engine, generator):
    lines = [(f"doc{generator.randrange(9)}", generator.sample(VOCABULARY, 4)) for _ in range(80)]
    found = Index().apply([(document, prose(generator, chosen)) for document, chosen in lines])
    assert found.collect() == [
        (word, sorted({document for document, chosen in lines if word in chosen}))
        for word in sorted({word for _, chosen in lines for word in chosen})
    ]


def test_term_vectors(engine, generator):
    counts = {host: Counter() for host in ["a.example", "b.example", "c.example"]}
    lines = ["", "http://empty.example/"]
    for _ in range(60):
        host, chosen = generator.choice(list(counts)), generator.choices(VOCABULARY, k=9)
        url = generator.choice([f"http://{host}", f"https://me@{host.upper()}:8443/x?y"])
        lines.append(f"{url}\t{prose(generator, chosen)}")
        counts[host].update(chosen)
    assert TermVectors(terms=5).apply(enumerate(lines)).collect() == [
        (host, Counter(dict(sorted(terms.items()))).most_common(5))
        for host, terms in counts.items()
    ]


def test_reverse_links(engine, edges):
    assert dict(reverse_links(mrfast.parallelize(edges)).collect()) == {
        page: sorted({source for source, target in edges if target == page}) for _, page in edges
    }


def test_pagerank(engine, edges):
    pages = sorted({page for edge in edges for page in edge})
    linked = np.array([[(source, target) in edges for source in pages] for target in pages], float)
    linked[:, linked.sum(axis=0) == 0] = 1
    step = 0.8 * linked / linked.sum(axis=0) + 0.2 / len(pages)
    expected = np.linalg.matrix_power(step, 4).mean(axis=1)
    ranks = dict(pagerank(mrfast.parallelize(edges), rounds=4, damping=0.8).collect())
    assert ranks == pytest.approx(dict(zip(pages, expected, strict=True)))


def test_composed_and_decomposed_letters_make_one_word():
    assert words("cafe\u0301 CAFÉ") == ["café", "café"]


@pytest.mark.parametrize(
    ("line", "separator", "link"),
    [
        ("  a   b ", None, ("a", "b")),
        ("New York \tParis, TX\t", None, ("New York", "Paris, TX")),
        ("/a#top /b", None, ("/a#top", "/b")),
        ('"a"\t"b"', None, ("a", "b")),
        ('"a,1", b,', ",", ("a,1", "b")),
        ("/a,1  /b", " ", ("/a,1", "/b")),
    ],
)
def test_spellings_of_a_link(inline_engine, line, separator, link):
    assert links(mrfast.parallelize([" # note", " ", line]), separator).collect() == [link]


@pytest.mark.parametrize("line", ["a", "a b 0.5", "a\t\tb", "a, b", "New York;Paris"])
def test_a_line_that_may_not_be_one_link_is_refused(inline_engine, line):
    with pytest.raises(mrfast.InputError, match=r"source and a target|--separator"):
        links(mrfast.parallelize([line])).collect()


def test_text_without_urls_is_refused(inline_engine):
    with pytest.raises(mrfast.InputError, match="must start with a URL, not 'Once'"):
        TermVectors().apply([("tale", "Once upon a time")]).collect()


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs `mrfast example` on a file named `in`."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, content):
        (tmp_path / "in").write_bytes(content)
        command = ["example", *arguments.split(), "in", "--workers", "0"]
        result = CliRunner().invoke(group, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.mark.parametrize(
    ("arguments", "content", "printed"),
    [
        ("wordcount --top 1", b"b a b", "b\t2\n"),
        ("grep ^a", b"ab\nba\n", "ab\n"),
        ("sort", b"b\na", "a\nb\n"),
        ("index --encoding latin-1", b"Caf\xe9, b\r\nb", "b\tin\ncafé\tin\n"),
        ("term-vectors --terms 2", b"http://h/ c b c a", "h\tc:2\ta:1\n"),
        ("reverse-links", b"\xef\xbb\xbf# from to\r\nc\ta\r\nb\ta\r\n\r\n", "a\tb\tc\n"),
        ("reverse-links --separator , --header", b"# note\nfrom,to\nb,a\n,\n", "a\tb\n"),
        ("pagerank --rounds 1 --damping 0.5", b"a b\n", "b\t0.625\na\t0.375\n"),
        *(
            (name, b"", "")
            for name in ["weblog", "index", "term-vectors", "reverse-links", "pagerank"]
        ),
    ],
)
def test_command(example, arguments, content, printed):
    assert example(arguments, content).stdout == printed


def test_the_weblog_command_reports_malformed_lines(example):
    log = "\r\n".join([ENTRY.format("GET /b", 5), "noise", ENTRY.format("GET /a", "-")] * 2)
    result = example("weblog", log.encode())
    assert result.stdout == "/a\t2\t0\n/b\t2\t10\n"
    assert "malformed lines = 2" in result.stderr
