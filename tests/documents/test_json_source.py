import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from chartsieve.documents.json_source import patch_json

KEYS = st.text('ab"\\é,}', max_size=2)
VALUES = st.recursive(
    st.integers() | KEYS, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4)
)


def edit(value, draw, patch, location=()):
    """Changes `value` at random, and notes each change in `patch`."""
    removed, end = [], "new" if isinstance(value, dict) else len(value)
    for step in list(value) if isinstance(value, dict) else range(len(value)):
        choice = draw(st.sampled_from(["enter", "replace", "remove"]))
        if choice == "remove":
            removed.append(step)
            patch[*location, step] = None
        elif choice == "replace":
            value[step] = patch[*location, step] = draw(VALUES)
        elif isinstance(value[step], dict | list):
            edit(value[step], draw, patch, (*location, step))
    if draw(st.booleans()):
        patch[*location, end] = "added"
        value.update(new="added") if isinstance(value, dict) else value.append("added")
    for step in reversed(removed):
        del value[step]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=4), st.sampled_from([None, 2]), st.data())
def test_a_patch_to_the_source_equals_the_same_edit_to_the_value(value, indent, data):
    expected, patch = copy.deepcopy(value), {}
    edit(expected, data.draw, patch)
    assert json.loads(patch_json(json.dumps(value, indent=indent), patch)) == expected


def test_every_other_byte_stays():
    source = '{ "a" :0.40,\r\n\t"b":"x" , "c": [1E+2 ,"\\u00e9\\/"] }\n'
    assert patch_json(source, {("b",): "y"}) == source.replace('"x"', '"y"')
