"""Measure a model. The only layer that imports torch; `registry` and this file do not."""
