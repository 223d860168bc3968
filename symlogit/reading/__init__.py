"""From documents to located formulas, syntax trees, definitions and the meaning of each side."""
