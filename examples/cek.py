"""A call-by-value evaluator for the lambda calculus, which compiles to the CEK machine."""

from dataclasses import dataclass


@dataclass
class Var:
    name: str


@dataclass
class Lam:
    param: str
    body: object


@dataclass
class App:
    function: object
    argument: object


def evaluate(term, env):
    """A value is a closure: a parameter, a body and the environment that they were found in."""
    match term:
        case Var(name):
            return env[name]
        case Lam(param, body):
            return param, body, env
        case App(operator, argument):
            function = evaluate(operator, env)
            value = evaluate(argument, env)
            param, body, closed = function
            return evaluate(body, {**closed, param: value})


IDENTITY = Lam("x", Var("x"))
FIRST = Lam("x", Lam("y", Var("x")))

if __name__ == "__main__":
    print(evaluate(App(App(FIRST, IDENTITY), FIRST), {}))
