"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import io
import itertools
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from prober import __version__
from prober.cli import files, fixtures, measuring, proof, results, review, rig, start, unattended
from prober.cli.echo import echo
from prober.errors import ProberError, warnings_to
from prober.secret import redacted, take_token_from_environment

_SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Start": (measuring.demo, start.init, start.models),
    "Set up a room": (rig.devices, rig.calibrate, rig.level, rig.doctor),
    "Test": (measuring.run, files.suites, results.checklist, fixtures.fixtures),
    "Read the results": (
        results.runs,
        results.show,
        results.report,
        review.review,
        results.compare,
        results.baseline,
    ),
    "Run unattended": (
        unattended.telegram,
        unattended.service,
        unattended.status,
        unattended.daemon,
    ),
    "Write suites, and prove the rig": (
        files.check,
        files.judge,
        results.analyze,
        proof.verify,
        proof.subject,
    ),
}


_FOR_TESTERS: dict[str, tuple[click.Command, ...]] = {
    "Start": (measuring.demo, start.init, rig.doctor),
    "Test": (measuring.run, files.suites, results.checklist),
    "Read the results": (results.runs, results.show, results.report, results.baseline),
}
_ALL = "help_all"
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _help_all(context: click.Context, _parameter: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        context.meta[_ALL] = True
        echo(context.get_help())
        context.exit()


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in (_SECTIONS if _ALL in ctx.meta else _FOR_TESTERS).items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{one.name:<9}", one.get_short_help_str(90)) for one in commands]
                )
        if _ALL not in ctx.meta:
            formatter.write_paragraph()
            formatter.write_text("--help-all adds calibration, the daemon, Telegram and the rest.")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings_to(lambda text: echo(f"Warning: {redacted(text)}", err=True)):
                return super().invoke(ctx)
        except ProberError as error:
            message, code = str(error), error.exit_code
        except BrokenPipeError:
            raise
        except OSError as error:
            message, code = f"{error}. Check the folder's permissions and the free disk space.", 2
        except (KeyboardInterrupt, click.Abort):
            message, code = "Interrupted.", 3
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception:  # a bug of ours must not exit as the subject's failure does
            message, code = f"This is a bug in the prober.\n{traceback.format_exc()}", 3
        echo(f"prober: {redacted(message)}", err=True)
        raise SystemExit(code)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    envvar="PROBER_HOME",
    help="The folder with settings, rooms, suites and results. Default: "
    "$PROBER_HOME, else this one.",
)
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_help_all,
    help="Show all commands and exit.",
)
@click.version_option(__version__, prog_name="prober")
@click.pass_context
def cli(context: click.Context, home: Path) -> None:
    """Test a voice assistant through the air of a real room.

    Exit codes: 0 passed; 1 the subject failed or regressed; 2 bad usage or input; 3 nothing failed,
    but a required step is blocked or uncertain.
    """
    context.obj = Path(os.path.expanduser(home)).absolute()  # noqa: PTH111


for _command in (*itertools.chain(*_SECTIONS.values()), unattended.job):
    cli.add_command(_command)


def main() -> None:
    take_token_from_environment()
    # Looking for plugins reads the metadata of every installed package, and none is of use here.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Loading makes many objects and no garbage, which the collector would keep looking at.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Either ends a run in order, also where a script started us with Ctrl-C ignored.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A transcript may hold what the terminal cannot show.
        sys.stdout.reconfigure(errors="replace")
    cli(prog_name="prober")
