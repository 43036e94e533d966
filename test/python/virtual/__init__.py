"""`tilewright run`: python/tilewright/_virtual."""
