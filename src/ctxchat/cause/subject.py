"""A real model as the subject of the experiment."""

from collections.abc import Sequence
from dataclasses import replace

from ctxchat.backends.base import Backend
from ctxchat.cause.experiment import MAX_GAP
from ctxchat.cause.scoring import Words, log_probability
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Choices, Request
from ctxchat.core.thinking import opens_thinking, with_thinking_closed
from ctxchat.core.tools import call_text
from ctxchat.models.answer import Answer
from ctxchat.models.model_call import ModelCall

TOP_TOKENS = 20
"""The most that Ollama reports."""

_ANSWER = "Zq0answer0qZ"


def needs_replay(server: Backend, model: ModelInfo, request: Request) -> bool:
    """Whether it is known beforehand that the request cannot be scored from a raw prompt."""
    has_pictures = any(message.images for message in request.messages)
    return has_pictures or model.remote or not server.can_score


class ModelSubject:
    """Calls a model at temperature 0 and without thinking, and leaves it loaded as it is."""

    def __init__(self, call: ModelCall, answer_tokens: int, *, is_by_replay: bool) -> None:
        self.is_by_replay = is_by_replay
        """There are no log-probabilities, so a score only says whether an answer has the words."""
        self._call, self._answer_tokens = call, answer_tokens
        self._has_scored = False
        self._own_opening = ""
        """What the model itself writes before an answer: a line break, or a tag for thinking."""
        self._answers: dict[Request, str] = {}

    async def score(self, request: Request, words: Words, floor: float) -> float:
        if not self.is_by_replay:
            score = await self._from_log_probabilities(self._steady(request), words, floor)
            if self._has_scored:
                return score
            self.is_by_replay = True
        return 0.0 if words.are_in(await self.answer(request)) else max(-MAX_GAP, floor)

    async def answer(self, request: Request) -> str:
        """The start of the model's answer. A tool call is only written down."""
        key = replace(request, options=())  # An option may be a list, which has no hash.
        if key not in self._answers:
            steady = self._steady(request)
            answer = await self._ask(replace(steady, max_reply=self._answer_tokens))
            if answer.thinking and answer.state == "length":  # Some models always think.
                answer = await self._ask(steady)
            calls = map(call_text, answer.tool_calls)
            self._answers[key] = "\n".join([answer.text, *calls]).strip()
        return self._answers[key]

    def _steady(self, request: Request) -> Request:
        think = False if self._call.model.info.thinks else None
        steady = replace(request, think=think, keep_alive=request.probe().keep_alive)
        return steady.with_options(temperature=0)

    async def _ask(self, request: Request) -> Answer:
        await self._call.ask("cause", request, answer := Answer())
        return answer

    async def _from_log_probabilities(self, request: Request, words: Words, floor: float) -> float:
        prompt = await self._before_answer(request)
        if prompt is None:
            return floor
        # A server holds back text that may begin a stop word, and misreports its tokens.
        options = tuple(pair for pair in request.options if pair[0] != "stop")
        raw = replace(request.warm_up(prompt), options=options, top_tokens=TOP_TOKENS)
        async with self._call.scoring() as places_of:

            async def go_on(start: str, most: int) -> Sequence[Choices]:
                text = with_thinking_closed(prompt + self._own_opening) + start
                places = await places_of(replace(raw, raw_prompt=text, max_reply=most))
                is_first = not (self._has_scored or start)
                self._has_scored |= bool(places)
                first = places[0][0][0].decode(errors="replace") if places else ""
                if is_first and (first.isspace() or opens_thinking(first)):
                    self._own_opening = first
                    return await go_on(start, most)
                return places

            return await log_probability(words, go_on, floor)

    async def _before_answer(self, request: Request) -> str | None:
        """The server's prompt, up to where the text of the answer begins."""
        if self._call.model.info.thinks:
            # Some templates put an answer under another heading than thinking.
            begun = (*request.messages, PromptMessage("assistant", _ANSWER))
            prompt = await self._call.render(replace(request, messages=begun))
            if prompt and _ANSWER in prompt:
                return prompt.rpartition(_ANSWER)[0]
        return await self._call.render(request)
