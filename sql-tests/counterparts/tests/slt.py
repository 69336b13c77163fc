"""Runs the records of a conformance file through `slt-engine`."""

import re
from contextlib import ExitStack, closing
from pathlib import Path

from engines.process import EngineError

FILES = sorted((Path(__file__).parents[2] / "conformance").glob("*.slt"))


def failures(file, label, scratch, connect):
    """`label` is what `skipif` and `onlyif` test for, and `connect` opens a session."""
    found, sessions = [], {}
    with ExitStack() as stack:
        for record in file.read_text().replace("${SCRATCH}", str(scratch)).split("\n\n"):
            lines = [line for line in record.strip().splitlines() if not line.startswith("#")]
            session, applies = "default", True
            while lines and lines[0].startswith(("connection ", "skipif ", "onlyif ")):
                word, value = lines.pop(0).split()
                if word == "connection":
                    session = value
                elif (value == label) == (word == "skipif"):
                    applies = False
            if not lines or not applies:
                continue
            if session not in sessions:
                sessions[session] = stack.enter_context(closing(connect()))
            if problem := problem_of(sessions[session], lines[0], "\n".join(lines[1:])):
                found.append("\n".join([*lines, f"but got {problem}"]))
    return found


def problem_of(engine, heading, body):
    statement, _, expected = body.partition("\n----")
    try:
        rows = [" ".join(row) for row in engine.sql(statement)]
    except EngineError as error:
        message = str(error).rpartition("\nin {")[0]
        pattern = heading.removeprefix("statement error")
        return None if pattern != heading and re.search(pattern.strip(), message) else message
    if heading == "statement ok":
        return None
    if not heading.startswith("query"):
        return "success"
    rows = sorted(rows) if heading.endswith("rowsort") else rows
    return None if rows == expected.strip().splitlines() else str(rows)
