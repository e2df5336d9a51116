"""Text as editors and shells really save it."""

import codecs


def decode_saved(data: bytes) -> str:
    """UTF-8, with or without a BOM; UTF-16, as PowerShell writes it; else Windows-1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def utf16_length(text: str) -> int:
    """The length that JavaScript gives it."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
