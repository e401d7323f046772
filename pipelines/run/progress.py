"""What the app prints while it runs: a bar on a terminal, plain lines in a log."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


class Display:
    """A context in which steps advance the bar, and lines appear above it."""

    def __init__(self, total_steps: int) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        # No refresh thread: the process forks while the bar is shown.
        self._bar = Progress(
            *columns,
            TextColumn("{task.description}", markup=False),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=total_steps)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def step(self, description: str, steps: float = 1) -> None:
        """Advance the bar, and name what has begun."""
        self._bar.update(self._task, advance=steps, description=description, refresh=True)

    def say(self, text: str) -> None:
        """Print a line that stays."""
        self._console.print(text)

    def log(self, text: str) -> None:
        """Say what the bar shows, where there is no bar."""
        if not self._console.is_terminal:
            self.say(text)
