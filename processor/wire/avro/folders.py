"""The files that `saga schemas` writes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from processor.core.declarations import Event
from processor.core.errors import SagaError
from processor.wire.avro.files import checked_record, read_json, schema_text
from processor.wire.avro.generating import Wanted, module_source
from processor.wire.avro.nodes import Schema, SchemaError, dump, parse
from processor.wire.avro.schemas import schema_of


def exported(events: Iterable[type[Event]], folder: Path) -> dict[Path, str]:
    """The text of a file for each schema that is derived from a class."""
    files: dict[Path, str] = {}
    for event in events:
        if event.__declared__.topic.format == "avro" and event.__declared__.schema is None:
            schema = schema_of(event)
            _add(files, folder / f"{schema['name']}.avsc", schema_text(schema))
    return files


def generated(
    paths: Sequence[Path], subjects: Mapping[str, Schema], types: Sequence[str], topic: str, module: Path
) -> dict[Path, str]:
    """The text of a module of classes, and beside it, of each schema that has no file in which it stands alone."""
    given = {path: read_json(path) for path in paths}
    sound = _in_order_of_use(list(given.values()))
    sources: list[tuple[Path | str, Schema]] = [*given.items(), *subjects.items()]
    # An enum or a fixed in a file of its own is there to be referred to.
    sources = [each for each in sources if not _is_part(each[1])] or sources
    if types and len(types) != len(sources):
        raise SagaError(f"There are {len(sources)} records and {len(types)} of --type. Give one for each, in order.")
    files: dict[Path, str] = {}
    wanted = []
    for index, (source, schema) in enumerate(sources):
        alone = _parses(schema, [])
        before = sound[: sound.index(schema)] if schema in sound else sound
        record = checked_record(schema, str(source), [] if alone else before)
        if not (alone and isinstance(source, Path)):
            source = module.parent / f"{record.name}.avsc"
            if any(source.resolve() == path.resolve() for path in given):
                source = source.with_suffix(".whole.avsc")
            _add(files, source, schema_text(schema if alone else dump(record)))
        file = Path(os.path.relpath(source, module.parent)).as_posix()
        wanted.append(Wanted(record, types[index] if types else record.name, file))
    return files | {module: module_source(wanted, topic)}


def _add(files: dict[Path, str], path: Path, text: str) -> None:
    if files.setdefault(path, text) != text:
        raise SagaError(f"Two different schemas are both named {path.stem}. Rename one.")


def _is_part(schema: Schema) -> bool:
    return isinstance(schema, dict) and schema.get("type") in ("enum", "fixed")


def _in_order_of_use(schemas: list[Schema]) -> list[Schema]:
    ordered: list[Schema] = []
    while ready := [each for each in schemas if each not in ordered and _parses(each, ordered)]:
        ordered += ready
    return ordered


def _parses(schema: Schema, references: list[Schema]) -> bool:
    try:
        parse(schema, references)
    except SchemaError:
        return False
    return True
