"""One module for each verb: flags in, calls down, exit code out."""
