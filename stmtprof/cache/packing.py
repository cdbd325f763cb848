"""A value as compressed bytes. Most of a large one is arrays, and those go beside its pickle."""

import io
import pickle
from typing import Any

import numpy as np
import zstandard


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Widening an array is quicker than inflating its zeros."""
        if type(value) is np.ndarray and value.dtype == np.int64 and value.size:
            for kind in (np.int8, np.int32):
                if np.iinfo(kind).min <= value.min() and value.max() <= np.iinfo(kind).max:
                    return np.array, (value.astype(kind), "int64")
        return NotImplemented


def pack(value: object) -> bytes:
    compress = zstandard.ZstdCompressor(level=1).compress
    rest, arrays = io.BytesIO(), list[bytes]()
    pickler = _Pickler(rest, 5, buffer_callback=lambda array: arrays.append(compress(array.raw())))
    pickler.dump(value)
    return pickle.dumps([compress(rest.getbuffer()), *arrays])


def unpack(packed: memoryview) -> Any:
    """An array is inflated straight into the memory that it keeps."""
    decompressor, parts = zstandard.ZstdDecompressor(), list[Any]()
    for frame in pickle.loads(packed):
        parts.append(np.empty(zstandard.frame_content_size(frame), np.uint8).data)
        decompressor.stream_reader(frame, read_size=len(frame)).readinto(parts[-1])
    return pickle.loads(parts[0], buffers=parts[1:])
