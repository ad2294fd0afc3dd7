"""Prints a line, in which a user's text stays text."""

import click

from prober.secret import printable


def echo(text: object = "", err: bool = False) -> None:
    click.echo(printable(str(text)), err=err)
