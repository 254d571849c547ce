"""A typed `@path` in the draft attaches its files, for as long as the word is there."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable

from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Attachment
from ctxchat.core.words import CODE_BLOCK
from ctxchat.transfer.attachments.sources import Names, Source
from ctxchat.ui.slash import Completion
from ctxchat.ui.widgets.composer import Composer
from ctxchat.ui.widgets.debouncer import Debouncer

_AT = r"(?<![A-Za-z0-9_.@/\\+=-])@"
_MENTION = re.compile(rf'{_AT}(?:"([^"\n]+)"|([^\s"，。；：！？、）]+))')
_UNFINISHED = re.compile(rf'{_AT}(?:"([^"\n]*)|([^\s"]*))\Z')
_INLINE_CODE = re.compile(r"`[^`\n]*`")
_DECORATORS = re.compile(
    r"^(?:[ \t]*@[\w.]+(?:\(.*\))?[ \t]*\n){1,9}(?=[ \t]*(?:async|def|class|export|public) )",
    re.MULTILINE,
)
_PUNCTUATION = ".,;:!?)]}'”’"


def mentions(text: str) -> list[str]:
    """The words after an `@` that may be paths. Those in code, and e-mail addresses, are not."""
    if "@" not in text:
        return []
    for code in (CODE_BLOCK, _INLINE_CODE, _DECORATORS):
        text = code.sub(" ", text)
    words = (quoted or bare for quoted, bare in _MENTION.findall(text))
    return list(dict.fromkeys(word for word in words if word == "./" or re.search(r"\w", word)))


def completions(before: str, paths: Callable[[str], Iterable[str]]) -> list[Completion]:
    """For the mention that ends the text `before` the cursor."""
    if not (found := _UNFINISHED.search(before, max(len(before) - 1000, 0))):
        return []
    typed, start = found[1] or found[2] or "", before[: found.start()]
    matching = [path for path in paths(typed) if path.lower().startswith(typed.lower())][:200]
    if matching == [typed] and found[1] is None:
        return []
    return [Completion(f"{start}@{_written(path)}", path, in_message=True) for path in matching]


def _written(path: str) -> str:
    """A folder's quote stays open, for the name that follows."""
    if path.endswith(("/", "\\")):
        return f'"{path}' if " " in path else path
    return f'"{path}" ' if " " in path else f"{path} "


def _path_in(word: str) -> str | None:
    """The word without the punctuation of its sentence, if that is a path or a glob."""
    bare = word.rstrip(_PUNCTUATION)
    for typed in (word, bare, bare.removesuffix("'s")):
        source = Source.parse(typed)
        if typed and source.exists and (not source.glob or (typed == bare and "*" in typed)):
            return typed
    return None


class Mentions:
    """Keeps the composer's mentioned files in step with its text."""

    def __init__(
        self,
        composer: Composer,
        message: Callable[[], str],
        vision: Callable[[], Awaitable[bool]],
        say: Callable[[str], None],
        delay: float,
    ) -> None:
        """`message` gives the composer's text, unless that is a command."""
        self.names = Names()
        self._composer, self._message, self._vision, self._say = composer, message, vision, say
        self._words: list[str] = []
        self._read: dict[str, tuple[Attachment, ...]] = {}
        self._sent: dict[str, tuple[Attachment, ...]] = {}
        self._reading: str | None = None
        """The word whose files are being read, until it leaves the text."""
        self.reader = Debouncer(composer, self._read_new, delay, "reading a file")

    def follow(self) -> None:
        """Match the files to the text. New ones are read in a thread."""
        composer, self._words = self._composer, mentions(self._message())
        self._read = {word: self._read[word] for word in self._words if word in self._read}
        if self._reading not in self._words:
            self._reading = None
        # A draft that was refused comes back with its files, which are again those of its words.
        for word in self._words:
            sent = {id(file.content) for file in self._sent.get(word, ())}
            if sent and sent <= {id(file.content) for file in composer.attachments}:
                self._read[word] = self._sent[word]
                others = (file for file in composer.attachments if id(file.content) not in sent)
                composer.set_attachments(tuple(others))
        files = {file.name: file for word in self._words for file in self._read.get(word, ())}
        composer.set_mentioned(tuple(files.values()))
        if len(self._read) < len(self._words):
            self.reader.wake()

    def before_send(self) -> None:
        """Refuses a send with a file that the panel has not had."""
        self.follow()
        typed = (word for word in self._words if not self._composer.origins.is_pasted(word))
        if unread := next((w for w in typed if w not in self._read and _path_in(w)), None):
            raise CtxchatError(f"Nothing was sent: @{unread} was still being read.", "Send again.")
        self._sent = dict(self._read)

    async def read_now(self) -> None:
        self.follow()
        await self._read_new()

    async def _read_new(self) -> None:
        while word := next((word for word in self._words if word not in self._read), None):
            self._reading = word
            files, remark = await self._files_of(word)
            if self._reading == word:
                self._read[word] = files
                self.follow()
                if remark:
                    self._say(remark)

    async def _files_of(self, word: str) -> tuple[tuple[Attachment, ...], str]:
        """A word's files, and what to tell the user about them."""
        if not (typed := await asyncio.to_thread(_path_in, word)):
            return (), ""
        if self._composer.origins.is_pasted(word):
            return (
                (),
                f"@{word} stays plain text, since it was not typed. Use /attach to send it.",
            )
        self._composer.origins.attached(word)
        vision = await self._vision()

        def read() -> tuple[tuple[Attachment, ...], str]:
            from ctxchat.transfer.attachments.gather import gather

            gathered = gather(
                [typed], vision=vision, names=self.names, wanted=lambda: self._reading == word
            )
            return gathered.files, " ".join(gathered.remarks)

        try:
            return await asyncio.to_thread(read)
        except CtxchatError as error:
            return (), f"@{word} stays plain text. {error}"

    def close(self) -> None:
        self._words, self._reading = [], None
