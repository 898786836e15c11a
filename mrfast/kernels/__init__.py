"""Compiled kernels. They work on columns of bytes; only the codecs see Python objects."""

import sys
from importlib.util import find_spec
from os.path import join

if find_spec(f"{__name__}.buffer") is None:
    # This is an unbuilt checkout shadowing the installed package: borrow its compiled modules.
    __path__.extend(join(folder, "mrfast", "kernels") for folder in sys.path)
