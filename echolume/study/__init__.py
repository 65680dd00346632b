"""A folder of studies, and the work that is kept on its clips."""

from echolume.study.entry import IndexEntry
from echolume.study.index import index_folder, write_index

__all__ = ["IndexEntry", "index_folder", "write_index"]
