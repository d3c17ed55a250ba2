"""What a measurement of an operator depends on: the library's kernels, and the choice of one."""

from ladder._build.source import digest_of, read_source
from ladder._files import LIBRARY, PACKAGE


def library_digest() -> str:
    kernels = (read_source(path).digest.encode() for path in sorted(LIBRARY.glob("*.cu")))
    choosers = (
        path.read_text("utf-8").encode()  # as text, so that a checkout's line ends do not count
        for pattern in ("_matmul/*.py", "_matmul/*.json", "_layers/*.py")
        for path in sorted(PACKAGE.glob(pattern))
    )
    return digest_of([*kernels, *choosers])
