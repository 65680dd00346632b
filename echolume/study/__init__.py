"""A folder of studies, and the work that is kept on its clips."""

from echolume.study.database import forget, forget_all, kept_worksheet
from echolume.study.entry import IndexEntry
from echolume.study.index import index_folder, write_index

__all__ = ["IndexEntry", "forget", "forget_all", "index_folder", "kept_worksheet", "write_index"]
