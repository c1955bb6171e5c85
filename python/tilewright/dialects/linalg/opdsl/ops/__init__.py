"""Ops for use with OpDSL."""
