"""A PDF holds only glyphs and their places. These modules find its lines, margins, headings and tables."""
