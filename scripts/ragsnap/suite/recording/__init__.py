"""The fixtures, and the lock that says what produced them."""
