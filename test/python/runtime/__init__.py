"""Threads, signals, and programs that wait: runtime/."""
