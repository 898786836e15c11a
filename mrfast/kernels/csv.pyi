from mrfast.kernels.buffer import Buffer
from mrfast.kernels.cells import Cells

def survey(
    text: Buffer, delimiter: int, quote: int, width: int = 0, blanks: bool = False
) -> tuple[int, bool, Cells, list[tuple[int, int, int]]]: ...
def row_start(text: Buffer, delimiter: int, quote: int, final: bool) -> int | None: ...
