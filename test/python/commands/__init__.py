"""The subcommands of `tilewright`: python/tilewright/cli.py."""
