"""The importer for the results that the paper's authors released."""
