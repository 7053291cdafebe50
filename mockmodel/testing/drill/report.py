"""What a drill found."""

from msgspec import Struct

from mockmodel.testing.drill.verdicts import Verdict


class Result(Struct, kw_only=True):
    fault: str
    verdict: Verdict
    passed: bool
    waived: bool
    requests: int
    seconds: float  # from the first request
    spec: str  # reproduces the run
    advice: str  # empty if there is nothing to fix
    output: str  # the end of what the client gave back
    error: str  # the end of its stderr, or its exception


class Report(Struct, kw_only=True):
    dialect: str
    stream: bool
    seconds: float
    results: list[Result]

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {result.fault: result.verdict for result in self.results}

    def __str__(self) -> str:
        width = max(len(result.fault) for result in self.results)
        lines = [f"        {'fault':{width}}  {'verdict':15}  requests  seconds"]
        for one in self.results:
            mark = "waived" if one.waived else "ok" if one.passed else "FAILED"
            lines.append(f"{mark:6}  {one.fault:{width}}  {one.verdict:15}  {one.requests:8}  {one.seconds:7.2f}")
        failed = [result for result in self.results if not result.passed]
        lines += [""] if failed else []
        lines += [f"{result.verdict}: {result.advice} Reproduce: --fault {result.spec}" for result in failed]
        client = f"{self.dialect}, {'streamed' if self.stream else 'not streamed'}"
        lines += [
            "",
            f"{len(self.results) - len(failed)} passed, {len(failed)} failed in {self.seconds:.1f} s ({client})",
        ]
        return "\n".join(lines)
