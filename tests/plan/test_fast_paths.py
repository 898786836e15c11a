"""Each fast path for records is taken, can be switched off, and changes no result."""

from operator import add
from random import Random

import pytest

import mrfast
from mrfast.context import KB, Tuning
from mrfast.io.compression import CODECS
from mrfast.plan import streams
from tests.support import content_of, stage_names

WORDS = Random(0).choices(["a", "é", "", "b b", "\0", "😀" * 9, "10", "9"], k=3000)


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "in").write_text("".join(f"{word}\n" for word in WORDS))
    return mrfast.read_text(tmp_path / "in")


@pytest.fixture(params=[True, False])
def is_on(request):
    with mrfast.Engine(0, tuning=Tuning(record_fast_paths=request.param, batch_bytes=KB)):
        yield request.param


@pytest.fixture
def calls_of(monkeypatch):
    """Gives the list of a module's function's calls from now on."""

    def watch(module, name):
        calls, function = [], getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
        return calls

    return watch


def test_lines_become_keys_without_objects(lines, is_on, calls_of):
    calls = calls_of(streams, "strings_as_keys")
    assert dict(lines.frequencies().collect()) == {word: WORDS.count(word) for word in WORDS}
    assert bool(calls) == is_on


@pytest.mark.parametrize(("key", "kernel"), [(None, "keys"), (len, "values")])
def test_sorted_strings_are_copied_to_the_output(lines, is_on, calls_of, tmp_path, key, kernel):
    calls = calls_of(streams, f"{kernel}_as_strings")
    lines.sort(key).write_text(tmp_path / "out")
    assert content_of(tmp_path / "out").decode().split("\n")[:-1] == sorted(WORDS, key=key)
    assert bool(calls) == is_on


@pytest.mark.parametrize("keys", [WORDS, range(-1500, 1500)])
def test_writables_become_keys_without_objects(is_on, calls_of, tmp_path, keys):
    from mrfast.io.sequence_files import reader

    pairs = list(zip(keys, WORDS, strict=True))
    mrfast.parallelize(pairs).write_sequence_file(tmp_path / "pairs")
    through_objects = calls_of(reader, "encode_pairs")
    assert mrfast.read_sequence_file(tmp_path / "pairs").collect() == pairs
    assert bool(through_objects) != is_on


@pytest.mark.parametrize("name", [name for name, codec in CODECS.items() if codec.at_once])
@pytest.mark.parametrize("size", [0, 1, 300_000])
def test_a_codec_agrees_with_its_own_streams(name, size):
    data = "".join(Random(size).choices(WORDS, k=size)).encode()[:size]
    quick, plain = CODECS[name], CODECS[name]._replace(at_once=None)
    assert quick.decompress(plain.compress(data)) == plain.decompress(quick.compress(data)) == data


@pytest.mark.parametrize("limit", [0, 64 * KB])
def test_a_small_side_is_broadcast(limit):
    with mrfast.Engine(0, tuning=Tuning(broadcast_bytes=limit)):
        large = mrfast.parallelize(list(enumerate(WORDS)))
        joined = large.join(mrfast.parallelize([(7, "x"), (-1, "y")])).collect()
        assert joined == [(7, (WORDS[7], "x"))]
        assert any("probe" in name for name in stage_names()) == bool(limit)


@pytest.mark.parametrize("compile", [True, False])
def test_the_compiled_shortcuts_agree_with_the_interpreter(lines, calls_of, compile):
    calls = calls_of(streams, "strings_as_keys")
    with mrfast.Engine(0, compile=compile):
        counts = lines.map(lambda word: (word, 1)).reduce_by_key(add)
        assert dict(counts.collect()) == {word: WORDS.count(word) for word in WORDS}
        assert bool(calls) == compile
        numbered = mrfast.parallelize(range(3000), 6).map(lambda n: (n * 7919 % 1000, n))
        expected = sorted(numbered.collect(), key=lambda pair: -pair[0])[:5]
        assert numbered.coalesce(2).top(5, key=lambda pair: pair[0]) == expected
