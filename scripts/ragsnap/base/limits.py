"""Sizes beyond which input is refused at once. docs/formats.md lists them."""

MEBIBYTE = 1 << 20

SETTINGS_BYTES = 1 * MEBIBYTE
FIXTURE_BYTES = 32 * MEBIBYTE
DOCUMENT_BYTES = 32 * MEBIBYTE
# PDF and Office files are mostly pictures.
PACKED_DOCUMENT_BYTES = 256 * MEBIBYTE
# What one document may expand to: its elements or cells, and the characters of its text.
DOCUMENT_ELEMENTS = 1_000_000
DOCUMENT_CHARACTERS = 32_000_000
# Its reader takes longer for each piece.
RST_LINES = 100_000
# Files that grow with the number of cases: the golden set, the baseline and imports.
TABLE_BYTES = 512 * MEBIBYTE
WORKBOOK_XML_BYTES = 128 * MEBIBYTE
NESTING = 100
CASES = 1_000_000
BLOCKS = 100_000
