"""One module for each part of the dashboard. Each shows and changes only the visitor's data."""
