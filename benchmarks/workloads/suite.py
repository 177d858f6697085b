"""A real project's pytest run: NetworkX's tests of its graph classes."""
# needs: networkx pytest

import contextlib
import io

import pytest

with contextlib.redirect_stdout(io.StringIO()):
    status = pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", "networkx.classes"])
print(status)
