"""The HEARTBEAT.md that a new user starts with."""

DEFAULT = """\
# Heartbeat

<!--
Write one task per line, in your own words. A task can
- watch for something:  Tell me when the landlord writes
- be a filter:          from:bank subject:"payment failed"
- have a schedule:      Every weekday at 8, brief me on my day
- expect something:     Tell me if Dana hasn't replied by Thursday
- come before events:   30 minutes before each client meeting, send me a prep note
- mind your calendar:   Tell me when two meetings clash
Put [paused] before a task to rest it, or [high] to mark it as important.
Lines under a "Rules" heading guide the tasks that a model judges or carries out.
"Stop telling me about the shop" also silences a filter.
/tasks shows how each line was understood.
-->

## Tasks

- Tell me about urgent mail that needs my attention
- Tell me when a deadline changes
- Watch the health of my sources and tools
"""
