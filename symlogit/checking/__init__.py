"""From claims to verdicts, suggested repairs and reports."""
