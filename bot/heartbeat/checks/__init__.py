"""The tasks that code decides by the clock, from what has and has not happened."""
