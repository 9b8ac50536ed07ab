"""The one-command audit: write a spec, run it, and report what it found. `verify` checks the record of one."""
