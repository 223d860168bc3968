"""From a likelihood to justified steps, each proved, and from there to a page."""
