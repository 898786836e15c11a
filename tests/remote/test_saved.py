"""Saved Datasets and checkpoints on remote file systems."""

import mrfast


def test_a_dataset_is_saved_and_loaded(default_engine, store):
    records = [(n, {"n": str(n)}) for n in range(1000)]
    mrfast.parallelize(records, 2).save(store("saved"), **store.options)
    assert mrfast.load(store("saved"), **store.options).collect() == records


def test_a_checkpoint_notices_an_input_of_the_same_size_and_second(default_engine, store):
    def lines():
        read = mrfast.read_text(store("in"), **store.options)
        found = read.checkpoint(store("ck"), **store.options).collect()
        return found, mrfast.last_report().notes[0].endswith("was used.")

    store.put("in", b"a\n")
    assert [lines(), lines()] == [(["a"], False), (["a"], True)]
    store.put("in", b"b\n")
    assert lines() == (["b"], False)
