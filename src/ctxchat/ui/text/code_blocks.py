"""A message's blocks of code, to copy or save."""

import re
from dataclasses import dataclass
from textwrap import dedent

from ctxchat.ui.text.code import lexer_for
from ctxchat.ui.text.literal_lines import OpenBlock, marked, unmarked
from ctxchat.ui.text.markdown import parser

# Folders are left out, so that a reply cannot steer where its code is saved.
_FILE = r"(?:[\w.~-]*+[/\\])*+(\w[\w-]*+(?:\.[\w-]+)*\.[A-Za-z]\w{0,9}|Makefile|Dockerfile)"
_IN_INFO = re.compile(rf"(?:^|[ :=\"']){_FILE}(?:$|[ \"'])")
_IN_COMMENT = re.compile(rf"(?:#|//|--|/\*|<!--) *(?i:file(?:name)?: *)?{_FILE} *(?:\*/|-->)?")
_IN_LEAD_IN = re.compile(rf"(?:`|\*\*|^){_FILE}(?:`|:?\*\*|$)")


@dataclass(frozen=True)
class CodeBlock:
    text: str
    info: str
    """What follows the opening fence."""
    lead_in: str
    """The last line of text before the block."""

    @property
    def language(self) -> str:
        return re.split(r"[\s:]", self.info)[0]

    @property
    def file_name(self) -> str:
        """The name that the reply gives it, or else one with its language's extension."""
        lexer = lexer_for(self.language.lower())
        patterns = lexer.filenames if lexer else []
        endings = [p[1:] for p in patterns if re.fullmatch(r"\*\.\w+", p)]
        first_line = self.text[:200].partition("\n")[0].strip()
        if named := _IN_INFO.search(self.info[:200]) or _IN_COMMENT.fullmatch(first_line):
            return named[1]
        # A lead-in also names functions and other files, as in "`os.path` reads `data.csv`".
        for name in reversed(_IN_LEAD_IN.findall(self.lead_in[-200:])):
            if name.endswith(tuple(endings)) or name in patterns:
                return str(name)
        own = f".{self.language.lower()}"
        return "code" + (own if own in endings else next(iter(endings), ".txt"))


def code_blocks(text: str) -> list[CodeBlock]:
    blocks, lead_in = [], ""
    for token in parser().parse(marked(text, OpenBlock())):
        if token.type == "inline":
            lead_in = unmarked(token.content).rpartition("\n")[2]
        elif token.type == "code_block" and token.content.lstrip().startswith("```"):
            blocks += code_blocks(f"{lead_in}\n\n{dedent(unmarked(token.content))}")
        elif token.type in ("fence", "code_block"):
            blocks.append(CodeBlock(unmarked(token.content), token.info.strip(), lead_in))
            lead_in = ""
    return blocks
