"""Lines that a Markdown parser would misread: those of formulas and code, and lookalikes of markup.

Each is given a mark before its first character, so that the parser takes it for text. The marks
are lone surrogates, which no stored text holds.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxchat.ui.text.inline import CODE

VERBATIM = "\udffe"
"""Nothing in this line is markup."""
NO_BLOCK = "\udfff"
"""The line starts no heading, list, quotation or rule. It may hold emphasis."""

_INDENT = r"(?P<indent>[ \t]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)"
_FENCE = re.compile(_INDENT + r"(?P<fence>`{3,}+(?=[^`]*$)|~{3,}+(?= *\w[^~]*$|\s*$))(?P<info>.*)")
_OPENS_AFTER_TEXT = re.compile(_INDENT + r"[^`]*[:：] *(?P<fence>```[\w+#-]+\s*)")
_CLOSES_AFTER_CODE = re.compile(r"[^`]*[\w)\]};](?P<fence>```\s*)")
_LOOKALIKE = re.compile(
    r"""(?:[ \t]*+(?:>[ ]|[-*+][ ]|\d{1,9}[.)][ ])){0,12}?[ \t]*+(?=
        >[>=<&:\d(.$/_-] | >[ ]+[-$]?\d++(?![.)][ ])  # >>> x, >= 2, > 5
        | \#[ ]+[a-z] | \#+\s*$                       # a comment, or "# of rows"
        | \#+[ ].*[ ]\#+\s*$                          # a banner
        | [-*+]\s*$                                   # a sign alone
        | (?!(?:-{3,}|\*\*\*|\*[ ]\*[ ]\*)\s*$)[-*_][-*_ \t]++\s*$  # * * * * *, or a blank
        | \*[ ]\*[ ](?!\*\s*$)                        # the start of a line of a crontab
        | ~{3,}+(?![ ]*\w[^~]*$|\s*$)                 # ~~~^^^ in a traceback
    )""",
    re.VERBOSE,
)
_FORMULA_EDGE = re.compile(
    rf"{CODE}|\(\$+\)|(?P<edge>\$\$|(?<!\\)\\[\[\]()]|\\(?:begin|end)\{{[\w*]+\}})"
)
_FORMULA_ENDS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)"}


class OpenBlock(NamedTuple):
    """The block of code or the formula that is open between two lines, if any."""

    fence: str = ""
    """The code's opening line, without its indent."""
    indent: int = 0
    formula_end: str = ""
    """What will close the formula."""
    spans_blanks: bool = False
    """The formula opened on a line of its own. Any other may be a price, and ends at a blank."""
    quoted: bool = False
    """The formula is in a quotation."""
    nested: int = 0
    """How many blocks of code are open within this one, which holds a Markdown document."""

    def parted(self, line: str) -> tuple[str, ...]:
        """The line, or two if it ends in a fence that should have had a line of its own."""
        if "```" not in line or line.startswith(">") or self.fence.startswith(("~", "````")):
            return (line,)
        found = (_CLOSES_AFTER_CODE if self.fence else _OPENS_AFTER_TEXT).fullmatch(line)
        if not found:
            return (line,)
        indent = self.indent if self.fence else len(found["indent"].expandtabs(4))
        return line[: found.start("fence")], " " * indent + found["fence"]

    def after(self, line: str) -> "OpenBlock":
        found = _FENCE.match(self.parted(line)[-1])
        if self.fence:
            return self._after_inner_fence(found) if found else self
        if found:
            opening = (found["fence"] + found["info"]).rstrip()
            return OpenBlock(f"{opening}\n", len(found["indent"].expandtabs(4)))
        if not line.strip():
            return self if self.spans_blanks else OpenBlock()
        if line.startswith("| ") and not self.formula_end:
            return self  # No formula runs on from a table's row, where $$ may be a price.
        return self._after_formulas(line) if "$$" in line or "\\" in line else self

    def _after_inner_fence(self, found: re.Match[str]) -> "OpenBlock":
        run, indent = found["fence"], found["indent"].expandtabs(4)
        long_enough = self.fence[0] == run[0] and not self.fence.startswith(run + run[0])
        if not long_enough or len(indent) >= self.indent + 4 or indent.strip():
            return self
        if found["info"].strip():
            # Models put code in a document without making the document's own fence longer.
            document = self.fence.strip("`~ \n").lower() in ("markdown", "md")
            return self._replace(nested=self.nested + document)
        return self._replace(nested=self.nested - 1) if self.nested else OpenBlock()

    def _after_formulas(self, line: str) -> "OpenBlock":
        block = self
        for edge in filter(None, (found["edge"] for found in _FORMULA_EDGE.finditer(line))):
            if edge == block.formula_end:
                block = OpenBlock()
            elif not block.formula_end and (edge in _FORMULA_ENDS or edge.startswith("\\begin")):
                end = _FORMULA_ENDS.get(edge) or edge.replace("begin", "end", 1)
                block = OpenBlock("", 0, end, line.strip() == edge, line.startswith("> "))
        return block


def marked(text: str, inside: OpenBlock, *, midline: bool = False) -> str:
    """`text` as the parser should get it. It starts `inside` a block, and perhaps `midline`."""
    lines, continued, padding = [], bool(inside.fence), ""
    for number, (before, line, block) in enumerate(_lines(text, inside, midline)):
        rest_of_line = midline and not number
        words = line.lstrip(" \t")
        indent = line.removesuffix(words)
        if not words or (block.fence and not before.fence):
            lines.append(line)
        elif before.fence and not block.fence:
            # A continued fence is given to the parser with no indent, so its end has none.
            lines.append(words if continued else " " * before.indent + words)
            continued, padding = False, ""
        elif before.fence:
            if len(indent.expandtabs(4)) < before.indent and not continued:
                padding = " " * before.indent  # Or the code would end the list that it is in.
            lines.append(padding + indent + VERBATIM + words)
        elif before.quoted and line.startswith("> "):
            lines.append(f"> {VERBATIM}{line[2:]}")
        elif before.formula_end:
            lines.append(indent + VERBATIM + words)
        elif rest_of_line:
            lines.append(NO_BLOCK + line)
        elif found := _LOOKALIKE.match(line):
            lines.append(found[0] + NO_BLOCK + line[found.end() :])
        else:
            lines.append(line)
    return inside.fence + "\n".join(lines)


def _lines(
    text: str, block: OpenBlock, midline: bool
) -> Iterator[tuple[OpenBlock, str, OpenBlock]]:
    """Each line, between the block that is open before it and the one that is open after it."""
    lines = text.replace("\r\n", "\n").split("\n")
    if midline:
        yield block, lines.pop(0), block
    for whole in lines:
        for line in block.parted(whole):
            yield block, line, (block := block.after(line))


def unmarked(text: str) -> str:
    return text.replace(VERBATIM, "").replace(NO_BLOCK, "")
