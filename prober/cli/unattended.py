"""The commands for unattended runs and for Telegram."""

import os
import signal
import sys
import threading
from pathlib import Path

import click

from prober.cli import options
from prober.errors import InputError


@click.command()
@click.pass_obj
def daemon(root: Path) -> None:
    """Run the schedule of prober.yaml, report over Telegram, and take the owner's commands."""
    import asyncio
    import logging

    from prober import locks
    from prober.config.home import Home
    from prober.daemon.daemon import Daemon
    from prober.daemon.status import last_heartbeat_s
    from prober.report import telegram
    from prober.secret import redacted

    home = Home(root)
    home.require()
    chats = home.settings().telegram  # a room or suite that cannot be read is told to the owner by its run
    token = telegram.read_token(home, chats) if chats.chat_ids else telegram.find_token(home, chats)

    class Redacting(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return redacted(super().format(record), token)

    logging.basicConfig(level=logging.INFO)
    logging.getLogger().handlers[0].setFormatter(Redacting("%(asctime)s %(message)s"))
    last_seen_s = last_heartbeat_s(home)
    with locks.trying(home.made_state() / home.daemon_lock.name) as got:
        if not got:
            raise InputError(f"{root}: a daemon is running here already. See `prober status`.")
        logging.info("serving %s%s", root, "" if chats.chat_ids else ", without Telegram")
        asyncio.run(Daemon(home, token).serve(last_seen_s))


@click.command(hidden=True)
@click.pass_obj
def job(root: Path) -> None:
    """One job of the daemon: a request on the input, and the answer on the output."""
    line = sys.stdin.readline()
    sys.stdin = open(os.devnull)  # noqa: PTH123, SIM115

    def follow_the_daemon() -> None:
        os.read(0, 1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=follow_the_daemon, daemon=True).start()
    # The answer alone goes to the daemon, which thus sees the pipe close when we end, whatever our children do.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        from prober.cli import jobs
        from prober.config.home import Home
        from prober.daemon.job import Request

        answer.write(jobs.do(Home(root), Request.model_validate_json(line)).model_dump_json())
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


@click.command()
@options.as_json
@click.pass_obj
def status(root: Path, as_json: bool) -> None:
    """Say whether the daemon is healthy, paused, degraded or down. The last two exit with 3."""
    from prober.config.home import Home
    from prober.daemon.status import status as find

    Home(root).require()
    found = find(Home(root))
    click.echo(found.model_dump_json(indent=1) if as_json else "\n".join(found.lines()))
    raise SystemExit(3 if found.state in ("degraded", "down") else 0)


@click.group()
def service() -> None:
    """Install, pause or resume the daemon."""


@service.command()
@click.option("--no-start", is_flag=True, help="Only write the file.")
@click.pass_obj
def install(root: Path, no_start: bool) -> None:
    """Start the daemon now and at every login, under systemd or launchd."""
    from prober.config.home import Home
    from prober.daemon import service

    home = Home(root)
    home.require()
    chats = home.check_schedule().telegram
    if chats.chat_ids and not (chats.token_file or home.token_file).exists():
        raise InputError("A service reads the bot's token from a file. Run `prober telegram setup`.")
    service.install(made := service.service(root), start=not no_start)
    click.echo(f"{made.path} is written{'' if no_start else ', and the daemon started'}. See `prober status`.")


@service.command()
@click.pass_obj
def pause(root: Path) -> None:
    """End the daemon's run, and start no other."""
    from prober.config.home import Home

    Home(root).pause(True)
    click.echo("Paused. Nothing is tested until `prober service resume`.")


@service.command()
@click.pass_obj
def resume(root: Path) -> None:
    """Follow the schedule again."""
    from prober.config.home import Home

    Home(root).pause(False)
    click.echo("Resumed.")


@click.group()
def telegram() -> None:
    """Connect the prober to a chat."""


@telegram.command("setup")
@click.option("--chat-id", type=int, help="If you know it. Otherwise you are asked to write to the bot.")
@click.pass_obj
def setup_telegram(root: Path, chat_id: int | None) -> None:
    """Take the bot's token, find your chat, and send a test message."""
    from prober import locks
    from prober.config.home import Home
    from prober.report import telegram_setup
    from prober.report.telegram import checked_token, find_token

    home = Home(root)
    home.require()
    settings = home.settings().telegram
    if not chat_id and locks.is_held(home.daemon_lock):
        raise InputError("The daemon is reading the bot's messages. Stop it first, or give --chat-id.")
    token = find_token(home, settings)
    if sys.stdin.isatty():
        click.echo("In Telegram, send /newbot to @BotFather, and answer its two questions. It gives you a token.")
        asked = "Paste it" + " (or press Enter to keep the one there is)" * bool(token)
        token = checked_token(click.prompt(asked, token, hide_input=True, show_default=False))
    if not token:
        raise InputError("There is no token. Run this in a terminal, or set TELEGRAM_BOT_TOKEN.")
    chat_id = telegram_setup.greet(settings, token, chat_id, click.echo)
    telegram_setup.store_token(path := settings.token_file or home.made_state() / home.token_file.name, token)
    click.echo(f"A test message went to chat {chat_id}. The token is in {path}, which only you can read.")
    if chat_id not in settings.chat_ids and not telegram_setup.add_chat(home, chat_id):
        click.echo(f"One thing is left: add {chat_id} to telegram.chat_ids in prober.yaml.")
