"""Arguments, tables, progress and exit codes."""
