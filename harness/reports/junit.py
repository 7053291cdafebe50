"""JUnit XML, with one test case per scenario, target and stream mode."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.reports.terminal import describe, one_line
from harness.reports.text import printable
from harness.results import Run

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}


def render(run: Run) -> str:
    counts = run.counts
    totals = {
        "name": "harness",
        "tests": str(len(run.results)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"] + counts["xfailed"]),
        "time": f"{run.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    for result in run.results:
        scenario = result.case.scenario
        file = printable(scenario.path.as_posix())
        attributes = {"name": printable(result.case.label), "classname": file, "file": file, "line": str(scenario.line)}
        case = SubElement(suite, "testcase", attributes, time=f"{result.seconds:.3f}")
        if tag := _ELEMENTS.get(result.outcome):
            message = printable(result.reason or one_line(result.failures[0]))
            SubElement(case, tag, message=message, type=result.outcome).text = describe(result)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
