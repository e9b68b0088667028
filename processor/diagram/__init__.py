"""An app as a graph, read from its code, and that graph as Mermaid."""

from processor.diagram.graph import Edge, Graph, Node, graph_of
from processor.diagram.mermaid import mermaid

__all__ = ["Edge", "Graph", "Node", "graph_of", "mermaid"]
