"""The HEARTBEAT.md that a new user starts with."""

DEFAULT = """\
# Heartbeat

<!--
Write one task per line, in your own words. A task can
- watch for something:  Tell me when the landlord writes
- be a filter:          from:bank subject:"payment failed"
- have a schedule:      Every weekday at 8, brief me on my day
Put [paused] before a task to rest it, or [high] to mark it as important.
Lines under a "Rules" heading guide the tasks that a model judges or carries out.
They do not reach a filter: narrow that with a minus, as in "invoice" -from:shop
/tasks shows how each line was understood.
-->

## Tasks

- Tell me about urgent mail that needs my attention
- Tell me when a deadline changes
- Watch the health of my sources and tools
"""
