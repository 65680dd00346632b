"""The panel of patients, studies and clips."""
