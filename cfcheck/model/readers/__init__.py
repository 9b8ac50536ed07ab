"""Tables from files and frames. polars is loaded only for large text files, Parquet, Excel and frames."""

from cfcheck.model.readers.cells import EVERY_COLUMN
from cfcheck.model.readers.files import file_and_part, read_table
from cfcheck.model.readers.frames import frame_table
from cfcheck.model.readers.identifiers import looks_like_identifier

__all__ = ["EVERY_COLUMN", "file_and_part", "frame_table", "looks_like_identifier", "read_table"]
