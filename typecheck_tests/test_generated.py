"""For random signatures, mypy's type is the type and shape of the value really returned."""

import pytest
from generator import PRELUDE, Program, assertions
from harness import run_without_mistakes

COUNT = 600


@pytest.mark.filterwarnings("ignore::typegrad.errors.CompileWarning")
def test_static_types_equal_those_at_run_time(mypy):
    namespace = vars(run_without_mistakes(PRELUDE, "generated.py"))
    lines, owners, failures = PRELUDE.splitlines(), {}, {}
    for program in map(Program, range(COUNT)):
        try:
            exec(program.source, namespace)
        except Exception as error:
            failures[program.source] = repr(error)
            continue
        checks = assertions(program.result, namespace[program.result], program.random)
        for line in [*program.source.splitlines(), *checks]:
            lines.append(line)
            owners[len(lines)] = program.source
    for message in mypy.check({"generated.py": "\n".join(lines)}):
        failure = f"{lines[message.line - 1]}\n{message.text}"
        failures.setdefault(owners.get(message.line, PRELUDE), failure)
    shortest = sorted(failures, key=len)[:5]
    report = "\n\n".join(source + failures[source] for source in shortest)
    assert not failures, f"{len(failures)} programs failed, among them:\n\n{report}"
