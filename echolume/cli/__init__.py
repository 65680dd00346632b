"""The `echolume` command: a module per subcommand."""
