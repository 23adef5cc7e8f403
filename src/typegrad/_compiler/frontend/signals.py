"""What ends a trace early. Users' `except Exception` clauses see only `Raised`."""


class Refusal(BaseException):
    """The function does something outside the compiled subset. The text completes "it ..."."""


class Doubt(Refusal):
    """Tracing met an error. Running the function uncompiled tells whether it is a real one."""


class Restart(BaseException):
    """A loop or branch that is already staged must be staged in another way."""


class UnderTransform(BaseException):
    """The function reads a value of an uncompiled transform around it, which must see its steps."""


class Raised(Exception):
    """Stands for the exception of a `raise` or `assert` that no handler is waiting for.

    The real one is never built, since its message may need values that only a run has.
    """

    def __init__(self, kind: type[BaseException], message: str) -> None:
        super().__init__(message)
        self.kind = kind
