import inspect
import subprocess
import sys

import pytest

import skdensity


def test_import_loads_no_extra():
    script = "import skdensity, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "skdensity.plotting" in loaded
    assert not {"matplotlib", "dask", "distributed"} & set(loaded)


def public_objects(module):
    for item in map(vars(module).get, module.__all__):
        if inspect.ismodule(item):
            yield from public_objects(item)
        elif callable(item):
            yield item


@pytest.mark.parametrize("item", list(public_objects(skdensity)))
def test_public_names_have_an_example(item):
    assert ">>> " in item.__doc__
