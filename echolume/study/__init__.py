"""A folder of studies, and the work that is kept on its clips."""
