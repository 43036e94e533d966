"""Pipes and warp specialization: python/tilewright/tle."""
