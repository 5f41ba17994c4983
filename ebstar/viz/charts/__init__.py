"""One function a figure. Each takes a `Scope`, and draws tables that `stats` or `audit` made."""
