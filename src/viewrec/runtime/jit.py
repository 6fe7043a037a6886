"""Compile numba kernels once for each version of their source, wherever that source lies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from viewrec.runtime.files import cache_dir, digest, file_digest


class ContentLocator(caching.InTreeCacheLocator):
    """Key compiled code by the content of the kernel's file and of the intrinsics beside it.

    numba's own key is the path and time of the file, so each `dvc exp run --temp`, which works in
    a new copy of the project, would compile everything again.
    """

    def __init__(self, py_func: Callable[..., Any], py_file: str) -> None:
        super().__init__(py_func, py_file)
        sources = [Path(py_file), *Path(py_file).parent.glob("_lanes.py")]
        self._key = digest([file_digest(source) for source in sources])

    def get_cache_path(self) -> str:
        return str(cache_dir("kernels") / self._key)

    def get_source_stamp(self) -> str:
        return self._key


def kernel(
    *, parallel: bool = False, fastmath: bool = False, inline: bool = False
) -> Callable[[Any], Any]:
    """`numba.njit`, cached by content. `fastmath` allows reordering but keeps NaN and infinity.

    It is not for a kernel that other kernels call: that one would sum in one order when newly
    compiled, and in another when loaded from the cache.
    """
    flags = {"reassoc", "contract", "arcp", "nsz"} if fastmath else False

    def decorate(function: Any) -> Any:
        others = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{ContentLocator.__name__}"
        try:
            return numba.njit(
                function,
                cache=True,
                nogil=True,
                error_model="numpy",
                parallel=parallel,
                fastmath=flags,
                inline="always" if inline else "never",
            )
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = others

    return decorate
