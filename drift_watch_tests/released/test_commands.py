"""The commands of release 1, with their arguments, flags and choices."""

import pytest
import typer
import typer.main

from drift_watch.cli import app
from drift_watch_tests.released.pins import (
    assert_kept,
    assert_no_more_required,
    assert_none,
    pinned,
)

PINS = pinned("commands")


def commands_under(command, name):
    below = getattr(command, "commands", {})
    if not below or command.invoke_without_command or name == "drift-watch":
        yield name, command
    for word, each in below.items():
        yield from commands_under(each, f"{name} {word}")


COMMANDS = dict(commands_under(typer.main.get_command(app), "drift-watch"))


def parameters_of(name):
    """By each way of writing them. An argument is known by its place, and has its pinned name."""
    assert_kept("the commands", [name], COMMANDS)
    names = iter(PINS[name].get("arguments", ()))
    found = {}
    for each in COMMANDS[name].params:
        if each.param_type_name == "argument":
            spellings = [next(names, each.name.upper()).removesuffix("...")]
        else:
            values = "" if each.is_flag else " X" * each.nargs
            spellings = [flag + values for flag in (*each.opts, *each.secondary_opts)]
        if each.multiple or each.nargs == -1:
            spellings += [f"{spelling}..." for spelling in spellings]
        found |= dict.fromkeys(spellings, each)
    return found


@pytest.mark.parametrize("name", PINS)
def test_the_arguments_and_flags(name):
    pin, parameters = PINS[name], parameters_of(name)
    assert_kept(name, [*pin.get("arguments", ()), *pin["flags"]], parameters)

    always_given = [parameters[spelling] for spelling in pin.get("required", ())]
    others = [s for s, each in parameters.items() if each.required and each not in always_given]
    assert_no_more_required(name, (), others)


@pytest.mark.parametrize("name", [name for name in PINS if "choices" in PINS[name]])
def test_the_choices(name):
    parameters = parameters_of(name)
    assert_kept(name, PINS[name]["choices"], parameters)
    context = typer.Context(COMMANDS[name])

    def is_taken(parameter, choice):
        try:
            parameter.process_value(context, [choice] if parameter.multiple else choice)
        except typer.BadParameter:
            return False
        return True

    for spelling, choices in PINS[name]["choices"].items():
        refused = [choice for choice in choices if not is_taken(parameters[spelling], choice)]
        assert_none(f"Refused by {name} for {spelling}", refused)
