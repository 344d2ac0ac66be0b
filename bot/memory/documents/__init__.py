"""Each user's SOUL.md, MEMORY.md and HEARTBEAT.md: versioned, with working copies on disk."""
