"""Topics, events, steps, timeouts and outcomes, and what leads from one to another."""

from dataclasses import dataclass
from typing import Literal

from processor.app import App
from processor.core.declarations import Event
from processor.diagram.reading import read_step

Kind = Literal["topic", "event", "step", "timeout", "outcome"]
Link = Literal["carries", "starts", "handles", "unmatched", "schedules", "emits", "goes to", "completes"]


@dataclass(frozen=True)
class Node:
    """`name` is the declared one, as history has it. Topics and events belong to no saga, and so join sagas."""

    kind: Kind
    name: str
    saga: str | None = None


@dataclass(frozen=True)
class Edge:
    source: Node
    link: Link
    target: Node


@dataclass(frozen=True)
class Graph:
    """The same code gives the same order."""

    nodes: list[Node]
    edges: list[Edge]


def graph_of(app: App) -> Graph:
    edges = []
    for plan in app.plans:
        for action in plan.actions:
            step, body = Node("step", action.name, plan.name), read_step(plan.cls, action)
            for cls in action.takes:
                if issubclass(cls, Event):
                    taken, route = _event(cls), plan.events[cls]
                    if cls not in app.emits:  # Its edge to the topic says where it is, and the chain stays in line.
                        edges.append(Edge(_topic(cls), "carries", taken))
                    edges.append(Edge(taken, "starts" if route.start is action else action.role, step))
                else:
                    name = next(name for name, route in plan.timeouts.items() if route.cls is cls)
                    edges.append(Edge(Node("timeout", name, plan.name), "handles", step))
            for name in sorted(timeout.__declared__.name for timeout in body.timeouts):
                edges.append(Edge(step, "schedules", Node("timeout", name, plan.name)))
            for cls in sorted(action.emits, key=lambda event: event.__declared__.type):
                edges += [Edge(step, "emits", _event(cls)), Edge(_event(cls), "goes to", _topic(cls))]
            edges += [Edge(step, "completes", Node("outcome", name, plan.name)) for name in sorted(body.outcomes)]
    nodes = dict.fromkeys(node for edge in edges for node in (edge.source, edge.target))
    return Graph(list(nodes), list(dict.fromkeys(edges)))


def _event(cls: type[Event]) -> Node:
    return Node("event", cls.__declared__.type)


def _topic(cls: type[Event]) -> Node:
    return Node("topic", cls.__declared__.topic.name)
