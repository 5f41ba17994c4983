"""One module for each analysis: a warehouse in, the tidy table out."""
