"""A command's options are a frozen dataclass, whose fields carry their own click options."""

import inspect
import shlex
from collections.abc import Callable, Collection
from typing import Any, TypeVar, get_args

import click

_Options = TypeVar("_Options")
_WORDS = "devtools.words"


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_WORDS] = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.option_name == "--param" and "parameters" in {p.name for p in self.params}:
                raise click.UsageError(
                    "--param could mean two things here; give -p for a parameter of the request, "
                    "or --model-param for one of the config",
                    ctx,
                ) from None
            raise


def command(
    options: type[_Options], passes_on: bool = False, more_help: str = ""
) -> Callable[[Callable[[_Options], None]], click.Command]:
    """Makes a command of a function that takes `options`. `passes_on` allows unknown options."""

    def decorate(function: Callable[[_Options], None]) -> click.Command:
        def call(**values: object) -> None:
            function(options(**values))

        # Backwards, as decorators apply, so that --help lists the command's own options first.
        fields: dict[str, Any] = {}
        for base in options.__mro__:
            fields |= {k: v for k, v in inspect.get_annotations(base).items() if k not in fields}
        for field in reversed(fields.values()):
            _, add_to = get_args(field)
            add_to(call)
        settings = {"ignore_unknown_options": passes_on}
        name, text = function.__name__.replace("_", "-"), f"{inspect.getdoc(function)}\n{more_help}"
        return click.command(name, _Command, help=text, context_settings=settings)(call)

    return decorate


def same_line(dropped: Collection[str], *more: str) -> str:
    """The running command's line as the user typed it, without the parameters `dropped`."""
    context = click.get_current_context()
    given, _, _ = context.command.make_parser(context).parse_args(list(context.meta[_WORDS]))
    words = ["dev", str(context.command.name)]
    for parameter in sorted(context.command.params, key=lambda p: isinstance(p, click.Option)):
        value = None if parameter.name in dropped else given.get(str(parameter.name))
        for each in value if isinstance(value, list | tuple) else [value]:
            flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
            words += [*flag, each] if isinstance(each, str) else flag if each is True else []
    return shlex.join([*words, *more])


def refuse_with(option: str, *names: str) -> None:
    """Refuse those of the command's parameters `names` that were given: `option` overrides them."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if parameter.name in names and context.params[parameter.name] not in (None, (), {}):
            raise click.UsageError(
                f"{parameter.get_error_hint(context)} would have no effect with '{option}'; "
                "leave one of them out"
            )
