"""`saga new`: a small project to start from."""

from processor.scaffold.project import Project

__all__ = ["Project"]
