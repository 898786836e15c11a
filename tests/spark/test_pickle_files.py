"""Pickle files name the modules of the version that wrote them."""

import base64

import pytest

import mrfast
from mrfast.spark.pickle_files import from_line


def line_of_one_call(module, name):
    """A line that holds the list `[module.name(7)]`."""
    return base64.b64encode(b"\x80\x02]c%b\n%b\nK\x07\x85Ra." % (module, name))


def test_a_public_class_is_found_after_its_module_has_moved():
    (record,) = from_line(line_of_one_call(b"mrfast.kernels.keys", b"desc"))
    assert type(record) is mrfast.desc
    assert record.key == 7


def test_a_class_of_the_same_name_in_another_package_is_not_taken_for_ours():
    with pytest.raises(ModuleNotFoundError, match="no_such_package"):
        from_line(line_of_one_call(b"no_such_package", b"desc"))
