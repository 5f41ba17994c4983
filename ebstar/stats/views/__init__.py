"""Tables that figures and the report show, where an analysis's tidy rows are not enough."""
