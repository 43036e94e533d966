"""Tests of tuning profiles."""
