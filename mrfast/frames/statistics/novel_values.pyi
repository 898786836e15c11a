from typing import Any, final

@final
class NovelValues:
    def select(
        self, groups: Any, offsets: Any, values: Any, thetas: Any
    ) -> tuple[bytes, bytes]: ...
