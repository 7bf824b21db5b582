"""Exact answers, by elimination or by enumeration."""
