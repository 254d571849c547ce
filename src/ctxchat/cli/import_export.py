"""`ctxchat import` and `ctxchat export`."""

from pathlib import Path

import click

from ctxchat.cli.common.output import for_stdout, safe_json, say
from ctxchat.cli.common.progress import show_progress
from ctxchat.cli.common.projects import project_option
from ctxchat.cli.common.store import with_store
from ctxchat.core.display import counted, one_line, some_of
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.progress import Progress
from ctxchat.core.writing import write_file
from ctxchat.store.store import Store
from ctxchat.transfer.exporting.exporter import ExportFormat, excluded_warning, export_chat
from ctxchat.transfer.importing.importer import ImportProgress, ImportReport, import_file

_QUICK_BYTES = 5_000_000
"""A smaller file is done before a progress bar would help."""
_MOST_NAMES = 10


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True, readable=False))
@click.option("--chat", metavar="NAME", help="The name for a file's one chat. It must be new.")
@project_option("Put the new chats in this project.")
def import_(file: Path, chat: str | None, project: str | None) -> None:
    """Bring in chats from FILE, or from stdin if FILE is -.

    \b
    The format is told from the content:
      messages     [{"role": "user", "content": "Hi"}, ...],
                   {"messages": [...]} or JSON Lines
      a request    a body for Ollama's, OpenAI's, Anthropic's or Gemini's API
      ShareGPT     {"conversations": [...]}, one or many
      ctxchat      what `ctxchat export` wrote
      ChatGPT      the export's zip, its folder or conversations.json
      Claude       the same
      Open WebUI   the exported JSON; Qwen Chat's too
      LM Studio    a .conversation.json, or the conversations folder
      SillyTavern  a chat's .jsonl
      oterm        store.db
      llm          logs.db, or what `llm logs --json` prints

    Prints the id and name of each new chat. Chats imported before are passed over.
    """
    report = with_store(lambda store: _import(store, file, chat, project))
    _write("".join(f"{new.chat.id}  {one_line(new.chat.name, 255)}\n" for new in report.imported))
    say(_summary(report))
    if report.fault:
        raise CtxchatError(f"{report.fault} The chats before that point were imported.")


@click.command()
@click.argument("name")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["json", "markdown"], case_sensitive=False),
    help="json holds everything, markdown the current branch.  [default: json, unless FILE is .md]",
)
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False, allow_dash=True, readable=False),
    help="Write to FILE instead of stdout.",
)
@click.option("--without-excluded", is_flag=True, help="Leave excluded turns out of Markdown.")
def export(
    name: str, format_: ExportFormat | None, output: Path | None, without_excluded: bool
) -> None:
    """Print the chat that has this NAME or id, as UTF-8."""
    by_suffix = output is not None and output.suffix.lower() in (".md", ".markdown")
    format_ = format_ or ("markdown" if by_suffix else "json")
    text = with_store(lambda store: _export(store, name, format_, without_excluded))
    if output is None or str(output) == "-":
        _write(text)
        return
    try:
        if output.exists() and output.samefile(Paths.find().database):
            raise UsageError(f"{output} is the database itself. Choose another file.")
        write_file(output, text.encode())
    except OSError as error:
        raise CtxchatError(f"Cannot write {output}: {error.strerror or error}.") from error


async def _import(store: Store, file: Path, name: str | None, project: str | None) -> ImportReport:
    with show_progress() as show:

        def advance(step: ImportProgress) -> None:
            if step.total > _QUICK_BYTES or step.chats > 100:
                show(Progress("Importing", step.done, step.total or None))

        return await import_file(store, file, name, advance, project)


async def _export(store: Store, name: str, format_: ExportFormat, without_excluded: bool) -> str:
    chat = await store.chats.get(name)
    text = await export_chat(store, chat, format_, without_excluded=without_excluded)
    if format_ == "json":
        return safe_json(text)
    if not without_excluded and (
        warning := excluded_warning(await store.messages.branch(chat.head_id))
    ):
        say(f"ctxchat: {warning}")
    return text


def _write(text: str) -> None:
    """Print as bytes, so that neither the locale nor Windows's line ends change the text."""
    click.echo(for_stdout(text).encode(), nl=False)


def _summary(report: ImportReport) -> str:
    lines = [f"Skipped {each.what}: {each.why}." for each in report.skipped]
    for new in report.imported:
        lines += (f"In {one_line(new.chat.name)}: {remark}." for remark in new.remarks)
    if report.unread:
        names = some_of([one_line(name, 60) for name in report.unread], _MOST_NAMES)
        lines.append(f"Left out {counted(len(report.unread), 'other file')}: {names}.")
    messages = counted(sum(new.messages for new in report.imported), "message")
    parts = [f"Imported {counted(len(report.imported), 'chat')} with {messages}."]
    if projects := sorted({f"“{new.chat.project}”" for new in report.imported if new.chat.project}):
        parts.append(f"Project: {some_of(projects, _MOST_NAMES)}.")
    if len(report.duplicates) == 1:
        parts.append(f"Already here: {one_line(report.duplicates[0])}.")
    elif report.duplicates:
        parts.append(f"Already here: {counted(len(report.duplicates), 'chat')}.")
    if report.skipped:
        parts.append(f"Skipped: {len(report.skipped):,}.")
    return "\n".join([*lines, " ".join(parts)])
