"""Task files, their runs and reports, and paired trials of refinements."""
