"""A library whose packages are postponed behaves as the whole one does."""

import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from misroute.core import light_imports
from misroute.core.light_imports import import_apart, import_lightly, postponing


@pytest.fixture
def library(pytester):
    """Writes the library `shop`. pytester forgets its modules after the test."""

    def write(**files):
        usual = {
            "__init__": "from . import types\nfrom .types.small import Small\nruns = []",
            "types/__init__": "from .large import Large\nfrom .small import Small",
            "types/small": "class Small: pass",
            "types/large": "class Large: pass",
        }
        for name, text in (usual | files).items():
            pytester.makepyfile(**{f"shop/{name}": text})
        pytester.syspathinsert()

    return write


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(light_imports, "_allowed_for_good", threading.Event())


@pytest.fixture
def for_good():
    light_imports.postpone_for_good()


def test_nothing_is_postponed_unless_that_is_allowed(library):
    library()
    import_lightly("shop", postponed=["shop.types"])
    assert "shop.types.large" in sys.modules


def test_a_block_leaves_nothing_postponed_even_if_it_fails(library):
    library()
    with contextlib.suppress(KeyboardInterrupt), postponing():
        shop = import_lightly("shop", postponed=["shop.types"])
        assert "Large" not in vars(shop.types)
        raise KeyboardInterrupt
    assert "Large" in vars(shop.types)


def test_a_module_that_is_imported_apart_leaves_no_trace(library):
    library(**{"__init__": "1 / 0", "tills": "from shop.coins import Coin", "coins": "Coin = 5"})
    assert import_apart("shop.tills").Coin == 5
    assert not [name for name in sys.modules if name.partition(".")[0] == "shop"]


def test_a_module_of_a_loaded_library_is_not_imported_twice(library):
    library()
    import shop

    assert import_apart("shop.types") is shop.types
    assert sys.modules["shop"] is shop


def test_a_star_import_fills_a_package_and_a_look_for_its_version_does_not(library, for_good):
    library()
    shop = import_lightly("shop", postponed=["shop.types"])
    assert not hasattr(shop.types, "__version__")
    assert "shop.types.large" not in sys.modules
    names = {}
    exec("from shop.types import *", names)
    assert {"Large", "Small"} <= set(names)


def test_a_package_fills_itself_when_one_of_its_names_is_used(library, for_good):
    library()
    shop = import_lightly("shop", postponed=["shop.types", "shop.absent", "shop.absent.too"])
    assert shop.types.small.Small is shop.Small
    assert "shop.types.large" not in sys.modules
    assert shop.types.Small is shop.Small
    assert {"Large", "Small"} <= set(dir(shop.types))
    with pytest.raises(AttributeError, match=r"'shop\.types' has no attribute 'Medium'"):
        _ = shop.types.Medium


def test_a_module_that_imports_its_sibling_can_be_the_first(library, for_good):
    library(**{"types/large": "from . import extra\nclass Large: pass", "types/extra": "x = 1"})
    import_lightly("shop", postponed=["shop.types"])
    from shop.types.large import Large

    assert sys.modules["shop.types"].Large is Large


def test_threads_that_come_together_all_get_the_name_from_one_run(library, for_good):
    slow = "import time, shop\nshop.runs.append(1)\ntime.sleep(0.1)\nfrom .large import Large"
    library(**{"types/__init__": slow})
    shop = import_lightly("shop", postponed=["shop.types"])
    with ThreadPoolExecutor(4) as threads:
        found = set(threads.map(lambda _: shop.types.Large, range(4)))
    assert (len(found), shop.runs) == (1, [1])


def test_a_library_that_needs_its_own_order_is_imported_whole(library, for_good):
    library(**{"types/small": "from . import Large\nclass Small(Large): pass"})
    shop = import_lightly("shop", postponed=["shop.types"])
    assert issubclass(shop.Small, shop.types.Large)


def test_a_library_that_is_loaded_already_stays_as_it_is(library, for_good):
    library(**{"__init__": "x = 1"})
    import shop

    assert import_lightly("shop", postponed=["shop.types"]) is shop
    assert "shop.types" not in sys.modules
