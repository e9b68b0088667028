"""What the three services share: they start when made, and leave nothing running if that fails."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class Service(ABC):
    @abstractmethod
    def close(self) -> None:
        """Ends its processes. Its folder stays, and can be used again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise
