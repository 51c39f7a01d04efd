"""Other tools' formats, in and out. Standard library only."""
