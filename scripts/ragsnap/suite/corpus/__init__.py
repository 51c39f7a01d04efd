"""The documents as they lie on disk, and what changed among them."""
