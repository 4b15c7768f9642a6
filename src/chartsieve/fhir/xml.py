"""FHIR's XML in the shape of its JSON, so that one reader serves both, and patches put back in place."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from xml.sax.saxutils import escape

from chartsieve.documents import markup
from chartsieve.documents.asides import aside_passages, attribute_passages, check_names, is_a_worded_comment
from chartsieve.documents.document import Document
from chartsieve.documents.json_source import Location, Patch
from chartsieve.documents.markup import Aside, Attribute, Element, Text, pieces_of, text_of
from chartsieve.domain.spans import Form
from chartsieve.fhir.types import UNKNOWN, Json, Slot, elements_of, resource_types, slot_of
from chartsieve.text import limits
from chartsieve.text.passage import Cuts, Edit, Passage

NAMESPACE = "http://hl7.org/fhir"

_NOT_UNICODE = re.compile(r"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)""", re.I)
_IN_ATTRIBUTE = {'"': "&quot;", "'": "&#39;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


class XmlSyntax:
    def __init__(self, source: str, document: Element) -> None:
        self._source, self._tree = source, document
        # This holds the text that is no part of the resource, such as comments.
        self._rest = Document(source, sticky=markup.STICKY)
        # A list's location leads to all its elements, and an item's location to one.
        self._elements: dict[Location, list[Element]] = {}
        self._values: dict[Location, Attribute] = {}
        self._objects: dict[Location, tuple[Element, tuple[str, ...]]] = {}
        self._read_strays(document)
        self.root = self._resource(document.elements()[0], ())

    def asides(self) -> Sequence[Passage]:
        check_names(self._tree)
        return self._rest.passages

    def changes(self) -> Sequence[str]:
        return self._rest.notes

    def render(self, resource: Json) -> str:
        name, members = resource["resourceType"], {k: v for k, v in resource.items() if k != "resourceType"}
        return f'<{name} xmlns="{NAMESPACE}">{"".join(_xml(*member) for member in members.items())}</{name}>'

    def write(self, patch: Patch, cuts: Cuts) -> str:
        edits = [edit for location, value in patch.items() for edit in self._edits(location, value)]
        if _NOT_UNICODE.match(self._source):
            edits = [
                edit._replace(text=edit.text.encode("ascii", "xmlcharrefreplace").decode()) for edit in edits
            ]
        return self._rest.write(cuts, also=edits)

    def _resource(self, element: Element, location: Location) -> Json:
        name = element.local_name
        return self._object(element, resource_types(name), location) | {"resourceType": name}

    def _object(self, element: Element, types: tuple[str, ...], location: Location, skip: str = "") -> Json:
        self._objects[location] = element, types
        self._read_strays(element, known=("id", "url", skip))
        data: Json = {}
        for attribute in element.attributes:
            if attribute.name in ("id", "url"):
                data[attribute.name] = self._value(attribute, (*location, attribute.name))
        groups: dict[str, list[Element]] = defaultdict(list)
        for child in element.elements():
            groups[child.local_name].append(child)
        for name, group in groups.items():
            slot = slot_of(types, name)
            if name in data or name.startswith("_") or name == "resourceType":
                raise limits.Hostile("an XML element has the name of an attribute or of a key of FHIR's JSON")
            data |= self._member(name, group, slot, location)
        return data

    def _member(self, name: str, group: list[Element], slot: Slot, parent: Location) -> Json:
        """The element's value, and its `_name` twin if it is a primitive with an id or extensions."""
        self._elements[*parent, name] = group
        repeats = slot.repeats or len(group) > 1
        if repeats and "base64Binary" in slot.types:
            raise limits.Hostile("an attachment has more than one value, so readers would disagree on it")
        pairs = []
        for index, element in enumerate(group):
            in_list = (index,) if repeats else ()
            pairs.append(
                self._item(element, slot, (*parent, name, *in_list), (*parent, f"_{name}", *in_list))
            )
        columns = zip((name, f"_{name}"), zip(*pairs, strict=True), strict=True)
        return {
            key: list(items) if repeats else items[0]
            for key, items in columns
            if set(map(type, items)) != {type(None)}
        }

    def _item(
        self, element: Element, slot: Slot, location: Location, twin: Location
    ) -> tuple[Any, Json | None]:
        self._elements.setdefault(location, [element])
        inner, value = element.elements(), element.attribute("value")
        if element.local_name == "div":
            return self._source[element.start : element.end], None
        if (
            len(inner) == 1
            and inner[0].local_name[:1].isupper()
            and (slot is UNKNOWN or "Resource" in slot.types)
        ):
            self._read_strays(element)
            return self._resource(inner[0], location), None
        if slot.is_complex or not (value or slot.is_primitive):
            return self._object(element, slot.types or ("Element",), location), None
        extras = self._object(element, ("Element",), twin, skip="value")
        return value and self._value(value, location), extras or None

    def _value(self, attribute: Attribute, location: Location) -> str:
        self._values[location] = attribute
        return text_of(self._source, attribute.value)

    def _read_strays(self, element: Element, known: tuple[str, ...] = ()) -> None:
        passages = self._rest.passages
        for attribute in element.attributes:
            passages += () if attribute.name in known else attribute_passages(self._source, attribute)
        for child in element.children:
            if isinstance(child, Aside) and is_a_worded_comment(self._source, child):
                self._rest.drop_comment(*child)
            elif isinstance(child, Aside):
                passages += aside_passages(self._source, child)
            elif isinstance(child, Text) and self._source[child.start : child.end].strip():
                passages.append(Passage.of(pieces_of(self._source, child), Form.HIDDEN))

    def _edits(self, location: Location, value: Any) -> Iterator[Edit]:
        attribute, elements = self._values.get(location), self._elements.get(location, [])
        if attribute and isinstance(value, str | int):
            yield Edit(attribute.value.start, attribute.value.end, escape(str(value), _IN_ATTRIBUTE))
        elif attribute and not elements:
            yield Edit(attribute.start, attribute.end)
        elif elements:
            first = elements[0]
            is_narrative = first.local_name == "div" and isinstance(value, str)
            text = value if is_narrative else _xml(first.local_name, value, _prefix(first))
            yield from (Edit(each.start, each.end, text if each is first else "") for each in elements)
        elif value is not None:
            yield self._insertion(location, value)

    def _insertion(self, location: Location, value: Any) -> Edit:
        *parent, name = location[:-1] if isinstance(location[-1], int) else location
        element, types = self._objects[tuple(parent)]
        order = list(elements_of(types))
        earlier = order[: order.index(str(name).lstrip("_")) + 1]
        at = max(
            (each.end for each in element.elements() if each.local_name in earlier),
            default=element.inner_start,
        )
        text = _xml(str(name), value, _prefix(element))
        if element.inner_start == element.end:  # "<meta/>" has no inside yet
            return Edit(element.end - 2, element.end, f">{text}</{element.name}>")
        return Edit(at, at, text)


def _prefix(element: Element) -> str:
    return element.name.removesuffix(element.local_name)


def _xml(name: str, value: Any, prefix: str = "") -> str:
    tag = prefix + name.lstrip("_")
    if value is None or isinstance(value, list):
        return "".join(_xml(name, item, prefix) for item in value or ())
    if not isinstance(value, dict):
        return f'<{tag} value="{escape(str(value), _IN_ATTRIBUTE)}"/>'
    url = f' url="{value["url"]}"' if name == "extension" else ""
    inner = "".join(_xml(key, item, prefix) for key, item in value.items() if not (url and key == "url"))
    return f"<{tag}{url}>{inner}</{tag}>"
