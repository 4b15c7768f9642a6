"""The signs that Word takes from symbol fonts, whose codes are not Unicode. In Symbol, "mg" shows as µg."""

_SYMBOL = {
    **{code: chr(code) for code in b"!#%&()+,./0123456789:;<=>?[]"},
    **dict(zip(b"abgdeklmpD-~", "αβγδεκλµπΔ-~", strict=True)),
    **dict(
        zip(
            b"\xa3\xb3\xb1\xb0\xb4\xb8\xb9\xbb\xb7\xac\xad\xae\xaf\xd2\xd4", "≤≥±°\xd7÷≠≈•←↑→↓®™", strict=True
        )
    ),
}
_WINGDINGS = {
    **dict.fromkeys(b"\x6c\x6e\x75\x76\x9f\xa7\xd8", "•"),
    **dict.fromkeys(b"\x6f\x70\x71\x72\xa8", "☐"),
    **dict(zip(b"\x78\xfd\xfe\xfc\xfb\xdf\xe0\xe1\xe2\xe8", "☒☒☑✓✗←→↑↓→", strict=True)),
}


def symbol_in(font: str, code: int, is_fonts_own: bool) -> str | None:
    """`is_fonts_own` says that the PDF gives the font's code for the character, and no Unicode."""
    if "wingdings" in font:
        is_first_set = not font.removesuffix("-regular").endswith(("2", "3"))
        return _WINGDINGS.get(code, "\ufffd") if is_first_set else "\ufffd"
    return _SYMBOL.get(code) if "symbol" in font and is_fonts_own else None
