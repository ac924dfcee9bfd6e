"""Where each model goes in a picture of the lineage."""

from dataclasses import dataclass
from statistics import fmean

from drift_watch.incidents.incident import Incident

WIDTH, HEIGHT = 176, 44
_GAP_X, _GAP_Y = 44, 10
_MOST_WITH_CLEAR = 40
_MOST_BOXES = 150
_MOST_LETTERS = 22


@dataclass(frozen=True)
class Box:
    name: str
    verdict: str
    caption: str
    x: int
    y: int

    @property
    def label(self) -> str:
        return (
            self.name if len(self.name) <= _MOST_LETTERS else f"…{self.name[1 - _MOST_LETTERS :]}"
        )


@dataclass(frozen=True)
class LineageDiagram:
    boxes: list[Box]
    edges: list[tuple[str, bool]]  # a path, and whether the drift goes along it
    width: int
    height: int
    left_out: int


def diagram_of(incident: Incident) -> LineageDiagram:
    """Lay out the models that the walk reached, in columns by distance from the origin."""
    verdicts: dict[str, str] = {name: m.verdict for name, m in incident.trace.verdicts.items()}
    verdicts[incident.table] = "origin"
    names = [name for name in incident.lineage if name in verdicts]
    if len(names) > _MOST_WITH_CLEAR:
        names = [name for name in names if verdicts[name] != "clear"][:_MOST_BOXES]
    parents = {name: [p for p in incident.lineage[name].parents if p in names] for name in names}
    depth: dict[str, int] = {}
    for name in names:
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
    boxes: dict[str, Box] = {}
    for column in range(max(depth.values(), default=0) + 1):
        here = [name for name in names if depth[name] == column]
        here.sort(
            key=lambda n: (verdicts[n] == "clear", fmean([boxes[p].y for p in parents[n]] or [0]))
        )
        for row, name in enumerate(here):
            place = column * (WIDTH + _GAP_X), row * (HEIGHT + _GAP_Y)
            boxes[name] = Box(
                name, verdicts[name], _caption(incident, name, verdicts[name]), *place
            )
    edges = [
        (_curve(boxes[parent], boxes[name]), "clear" not in (verdicts[parent], verdicts[name]))
        for name in names
        for parent in parents[name]
    ]
    return LineageDiagram(
        boxes=list(boxes.values()),
        edges=sorted(edges, key=lambda edge: edge[1]),
        width=max((box.x for box in boxes.values()), default=0) + WIDTH,
        height=max((box.y for box in boxes.values()), default=0) + HEIGHT,
        left_out=len(verdicts) - len(boxes),
    )


def _caption(incident: Incident, name: str, verdict: str) -> str:
    if (model := incident.trace.verdicts.get(name)) and model.rests_on:
        verdict += " (assumed)"
    if any(publication.report == name for publication in incident.publications):
        return f"{verdict} · published"
    return f"{verdict} · report" if name in incident.reports else verdict


def _curve(start: Box, end: Box) -> str:
    x1, y1, x2, y2 = start.x + WIDTH, start.y + HEIGHT // 2, end.x, end.y + HEIGHT // 2
    return f"M{x1} {y1}C{x1 + _GAP_X // 2} {y1} {x2 - _GAP_X // 2} {y2} {x2} {y2}"
