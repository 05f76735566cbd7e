"""Walks the statements and expressions of one call of a function, and builds their IR."""

import ast
import builtins
import inspect
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from types import CodeType
from typing import Any, NamedTuple, Protocol

from async_rl.emulator.compiler.builder import Builder, Junction, Place, Variables, phi
from async_rl.emulator.compiler.integers import Integer, Unknown

_OPERATIONS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "udiv",
    ast.Mod: "urem",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "ashr",
}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "slt", ast.GtE: "sle"}
_RESULT, _COUNTER = "the result", "the counter"  # no variable can have these names


class Linker(Protocol):
    def call(self, builder: Builder, function: Any, *arguments: Any, **keywords: Any) -> Any: ...

    def table(self, items: bytes | tuple[int, ...]) -> Place: ...


class _Loop(NamedTuple):
    next_turn: Junction
    after: Junction


@cache
def _body(code: CodeType) -> list[ast.stmt]:
    definition = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition.body


class Inlining:
    def __init__(self, builder: Builder, linker: Linker, function: Callable[..., Any], arguments: Variables) -> None:
        self._builder, self._linker, self._function = builder, linker, function
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        self._variables = dict(zip(function.__code__.co_freevars, cells, strict=True)) | arguments
        self._exit = builder.junction()
        self._loops: list[_Loop] = []

    def result(self) -> Any:
        self._run(_body(self._function.__code__))
        self._builder.jump(self._exit, {_RESULT: None})
        return (self._builder.open(self._exit) or {}).get(_RESULT)

    def _open(self, junction: Junction) -> bool:
        variables = self._builder.open(junction)
        self._variables = self._variables if variables is None else variables
        return variables is not None

    def _jump(self, junction: Junction) -> None:
        self._builder.jump(junction, self._variables)

    def _run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if not self._builder.block:
                return
            try:
                self._run_one(statement)
            except Exception as error:
                error.add_note(f"in {self._function.__qualname__}: {ast.unparse(statement).splitlines()[0]}")
                raise

    def _run_one(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value):
                self._evaluate(value)
            case ast.Assign(targets, value):
                result = self._evaluate(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._evaluate(value))
            case ast.AugAssign(target, operation, value):
                self._assign(target, self._evaluate(ast.BinOp(target, operation, value)))
            case ast.If(test, then, otherwise):
                self._either(test, lambda: self._run(then), lambda: self._run(otherwise))
            case ast.While(test, body, []):
                self._repeat(statement, lambda yes, no: self._test(test, yes, no), lambda: self._run(body))
            case ast.For(_, ast.Call(ast.Name("range"), arguments), _, []):
                self._count(statement, *map(self._evaluate, arguments))
            case ast.For(target, items, body, []):
                self._unroll(target, self._evaluate(items), body)
            case ast.Break():
                self._jump(self._loops[-1].after)
            case ast.Continue():
                self._jump(self._loops[-1].next_turn)
            case ast.Return(value):
                result = self._evaluate(value) if value else None
                self._builder.jump(self._exit, {_RESULT: result})
            case _:
                raise SyntaxError("this statement is outside the subset")

    def _either(self, test: ast.expr, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        yes, no, after = (self._builder.junction() for _ in range(3))
        self._test(test, yes, no)
        for junction, arm in ((yes, then), (no, otherwise)):
            if self._open(junction):
                arm()
                self._jump(after)
        self._open(after)

    def _test(self, test: ast.expr, yes: Junction, no: Junction) -> None:
        match test:
            case ast.BoolOp(kind, [*earlier, last]):
                for each in earlier:
                    undecided = self._builder.junction()
                    self._test(each, *((undecided, no) if isinstance(kind, ast.And) else (yes, undecided)))
                    if not self._open(undecided):
                        return
                self._test(last, yes, no)
            case ast.UnaryOp(ast.Not(), operand):
                self._test(operand, no, yes)
            case _:
                self._builder.fork(self._evaluate(test), yes, no, self._variables)

    def _repeat(self, loop: ast.stmt, test: Callable[[Junction, Junction], None], turn: Callable[[], None]) -> None:
        builder = self._builder
        top, body, next_turn, after = (builder.junction() for _ in range(4))
        assert not builder.held, "a loop could change what is held"
        names = {node.id for node in ast.walk(loop) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        changing = sorted((names | {f"{_COUNTER} {len(self._loops)}"}) & self._variables.keys())
        self._jump(top)
        builder.begin(top.label)
        # What each variable is on coming round again is known only later, so its line is filled in then.
        first_line = len(builder.lines)
        self._variables |= {name: Unknown(builder.let("")) for name in changing}
        test(body, after)
        self._loops.append(_Loop(next_turn, after))
        if self._open(body):
            turn()
            self._jump(next_turn)
        self._loops.pop()
        if self._open(next_turn):
            self._jump(top)
        blocks, paths, _ = zip(*top.arrivals, strict=True)
        for line, name in enumerate(changing, first_line):
            builder.lines[line] += phi(blocks, [path[name] for path in paths])
        self._open(after)

    def _count(self, loop: ast.For, *limits: Integer) -> None:
        start, stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
        counter = f"{_COUNTER} {len(self._loops)}"
        self._variables[counter] = start

        def test(yes: Junction, no: Junction) -> None:
            self._builder.fork(self._builder.compare("slt", self._variables[counter], stop), yes, no, self._variables)

        def turn() -> None:
            self._assign(loop.target, self._variables[counter])
            self._variables[counter] = self._builder.arithmetic("add", self._variables[counter], step)
            self._run(loop.body)

        assert isinstance(step, int)
        assert step > 0
        self._repeat(loop, test, turn)
        del self._variables[counter]

    def _unroll(self, target: ast.expr, items: Any, body: list[ast.stmt]) -> None:
        after = self._builder.junction()
        for item in items:
            self._loops.append(loop := _Loop(self._builder.junction(), after))
            self._assign(target, item)
            self._run(body)
            self._jump(loop.next_turn)
            self._loops.pop()
            if not self._open(loop.next_turn):
                break
        self._jump(after)
        self._open(after)

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._variables[name] = value
            case ast.Tuple(targets):
                for each, part in zip(targets, value, strict=True):
                    self._assign(each, part)
            case ast.Attribute(owner, name):
                self._builder.store(self._evaluate(owner).member(name), value)
            case ast.Subscript(array, index):
                self._builder.store(self._builder.item(self._evaluate(array), self._evaluate(index)), value)

    def _evaluate(self, node: ast.expr) -> Any:
        builder = self._builder
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._look_up(name)
            case ast.Tuple(items):
                return self._evaluate_all(items)
            case ast.Attribute(owner, name):
                found = self._evaluate(owner)
                return builder.load(found.member(name)) if isinstance(found, Place) else getattr(found, name)
            case ast.Subscript(items, index):
                return self._subscript(self._evaluate(items), self._evaluate(index))
            case ast.BinOp(left, operation, right):
                return builder.arithmetic(_OPERATIONS[type(operation)], self._evaluate(left), self._evaluate(right))
            case ast.UnaryOp(ast.USub(), operand):
                return builder.arithmetic("sub", 0, self._evaluate(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return builder.arithmetic("xor", self._evaluate(operand), -1)
            case ast.UnaryOp(ast.Not(), operand):
                return builder.compare("eq", builder.truth(self._evaluate(operand)), 0)
            case ast.Compare(left, comparisons, rights):
                return self._compare_all(comparisons, self._evaluate_all([left, *rights]))
            case ast.IfExp(test, then, otherwise):
                return self._choose(test, then, otherwise)
            case ast.BoolOp(kind, [first, *others]):
                decided = ast.Constant(self._evaluate(first))
                rest = ast.BoolOp(kind, others) if len(others) > 1 else others[0]
                return self._choose(decided, *((rest, decided) if isinstance(kind, ast.And) else (decided, rest)))
            case ast.Call(function, arguments, keywords):
                named = {str(keyword.arg): self._evaluate(keyword.value) for keyword in keywords}
                return self._linker.call(builder, self._evaluate(function), *self._evaluate_all(arguments), **named)
        raise SyntaxError(f"{ast.unparse(node)} is outside the subset")

    def _evaluate_all(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        values: list[Any] = []
        for node in nodes:
            values += self._evaluate(node.value) if isinstance(node, ast.Starred) else [self._evaluate(node)]
        return tuple(values)

    def _look_up(self, name: str) -> Any:
        if name in self._variables or name in self._function.__code__.co_varnames:
            return self._variables[name]
        module: Mapping[str, Any] = self._function.__globals__
        return module[name] if name in module else getattr(builtins, name)

    def _subscript(self, items: Any, index: Any) -> Any:
        if not isinstance(items, Place) and not isinstance(index, Unknown):
            return items[index]
        array = items if isinstance(items, Place) else self._linker.table(items)
        return self._builder.load(self._builder.item(array, index))

    def _choose(self, test: ast.expr, then: ast.expr, otherwise: ast.expr) -> Any:
        def give(node: ast.expr) -> None:
            value = self._evaluate(node)
            self._variables[_RESULT] = value

        self._either(test, lambda: give(then), lambda: give(otherwise))
        return self._variables.pop(_RESULT)

    def _compare_all(self, comparisons: list[ast.cmpop], operands: tuple[Any, ...]) -> Integer:
        result, *others = map(self._compare, comparisons, operands[:-1], operands[1:], strict=True)
        for other in others:
            result = self._builder.arithmetic("and", result, other)
        return result

    def _compare(self, comparison: ast.cmpop, left: Any, right: Any) -> Integer:
        if isinstance(comparison, ast.Is | ast.IsNot):
            return (left is right) == isinstance(comparison, ast.Is)
        if isinstance(comparison, ast.In | ast.NotIn):
            matches: Integer = 0
            for each in right:
                matches = self._builder.arithmetic("or", matches, self._builder.compare("eq", left, each))
            return self._builder.compare("ne" if isinstance(comparison, ast.In) else "eq", matches, 0)
        if isinstance(comparison, ast.Gt | ast.GtE):
            left, right = right, left
        return self._builder.compare(_COMPARISONS[type(comparison)], left, right)
