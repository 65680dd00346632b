"""The simulator and the training behind the steered method. See docs/steered.md."""
