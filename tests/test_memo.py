import weakref

from foresail.memo import remembered


class Thing:
    pass


def test_a_result_lasts_until_its_recipe_changes_or_its_source_is_gone():
    source = Thing()
    first = remembered(source, "thing", 1, Thing)
    assert remembered(source, "thing", 1, Thing) is first
    assert remembered(Thing(), "thing", 1, Thing) is not first
    second = weakref.ref(remembered(source, "thing", 2, Thing))
    assert second() not in (first, None)
    del source
    assert second() is None
