"""The outcome of checking a student's work: a point for each goal of a task, and for each question."""

from dataclasses import dataclass, field


@dataclass
class Point:
    """One goal or question. `detail` is what was measured, or what is wrong."""

    subject: str
    ok: bool
    detail: str = ""
    hint: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.subject, self.detail)))


@dataclass
class TaskVerdict:
    name: str
    points: list[Point]
    notes: list[str] = field(default_factory=list)
    run: str | None = None

    @property
    def ok(self) -> bool:
        return all(point.ok for point in self.points)


@dataclass
class AnswersVerdict:
    points: list[Point]
    # The written answers, which the instructor reads, by their questions' names.
    written: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    seed: int | None = None

    @property
    def ok(self) -> bool:
        return all(point.ok for point in self.points)
