"""judge, relabel and review: keeping the labels right."""
