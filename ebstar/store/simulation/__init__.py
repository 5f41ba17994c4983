"""Made-up rows for `simulate`. Nothing here says anything about a real model."""
