"""ci: all that a pull request's job does, and the main branch's."""
