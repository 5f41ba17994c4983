"""Measure a model. The only layer that imports torch; `registry`, `settings` and this file do not."""
