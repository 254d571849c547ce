"""What assembly needs to know about a model's tokenizer and template."""

from collections.abc import Sequence
from typing import Protocol

from ctxchat.core.records import PromptMessage, Tool


class TokenCounter(Protocol):
    """Immutable apart from its caches, and safe to share between threads."""

    @property
    def exact(self) -> bool: ...

    @property
    def hides_tool_messages(self) -> bool:
        """The template is known to leave out calls or results."""

    def text(self, text: str) -> int:
        """Tokens of a bare text, with no template and no BOS."""

    def message(self, role: str, text: str) -> int:
        """Tokens that one more message adds to a prompt, its framing included."""

    def whole_message(self, message: PromptMessage) -> int:
        """Tokens that a message of any role adds, with its pictures and its tool calls."""

    def tool(self, tool: Tool) -> int:
        """Tokens of one tool's schema. A template's own words about tools are not among them."""

    def picture(self) -> int:
        """Tokens that one picture adds, at most."""

    def prompt(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> int:
        """The `prompt_eval_count` that the server will report for these messages."""

    def why_estimated(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> str:
        """Why `prompt` is an estimate for this request. Empty if it is exact."""

    def why_extrapolated(self, messages: Sequence[PromptMessage], tokens: int) -> str:
        """Says so if a request of so many tokens has a text too long to be counted whole."""

    def render(self, messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> str:
        """The text after the model's template, the Modelfile's own messages included."""

    def escape_control_tokens(self, text: str) -> str:
        """Visibly break whatever the server would act on, such as `<end_of_turn>`."""

    def margin(self, tokens: int) -> int:
        """How far under the truth a count of `tokens` may be. Zero when counts are exact."""
