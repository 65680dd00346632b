"""The simulator and the training behind the steered method. See docs/contributing/training.md."""
