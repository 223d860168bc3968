"""Jinja2 layouts. They arrange finished strings and calculate nothing."""
