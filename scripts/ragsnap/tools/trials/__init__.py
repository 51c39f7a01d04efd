"""search, compare and tune: other queries and settings, tried in memory."""
