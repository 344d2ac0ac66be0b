"""Getting an installation going, and finding out what is wrong with one."""
