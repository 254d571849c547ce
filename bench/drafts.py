"""The messages of `bench.latency`, all written by a model.

A chat opens with `FACTS`. Of the drafts that follow, every third asks for one of them, and each of
the others raises a subject that the chat has not had.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fact:
    statement: str
    question: str
    value: str


FACTS = [
    Fact(
        "We took the night ferry to Santander last spring, and I barely slept.",
        "Where did I say that we went on the night ferry last spring?",
        "Santander",
    ),
    Fact(
        "The plumber came about the boiler and quoted 340 euros for a new valve.",
        "How much did the plumber want for the valve on the boiler?",
        "340",
    ),
    Fact(
        "My niece has a tortoise called Biscuit, who escapes about once a week.",
        "I have forgotten the name of my niece's tortoise. What was it?",
        "Biscuit",
    ),
    Fact(
        "Our book group chose Middlemarch for the winter, which feels ambitious.",
        "Which novel is the book group reading over the winter?",
        "Middlemarch",
    ),
    Fact(
        "The dentist moved my appointment to 14 March, at eight in the morning.",
        "Remind me, when is my appointment with the dentist now?",
        "14 March",
    ),
    Fact(
        "We painted the hallway in a shade called Pale Fern, and it took three coats.",
        "I need to touch up the hallway. What shade did we paint it?",
        "Pale Fern",
    ),
    Fact(
        "A colleague swears by a noodle bar named Little Lantern, behind the station.",
        "What was that noodle bar that my colleague recommended?",
        "Little Lantern",
    ),
    Fact(
        "I finished my first ten kilometre race in 58 minutes, despite the rain.",
        "How long did it take me to finish my first race?",
        "58 minutes",
    ),
    Fact(
        "The spare key to the shed is under the blue watering can by the gate.",
        "I am locked out of the shed. Where is the spare key?",
        "watering can",
    ),
    Fact(
        "Grandmother's plum cake gets its flavour from cardamom, it turns out.",
        "Which spice goes into my grandmother's plum cake?",
        "cardamom",
    ),
    Fact(
        "Our neighbour Ingrid has offered to collect the post while we are away.",
        "Who was going to collect the post for us while we are away?",
        "Ingrid",
    ),
]
NEW_SUBJECTS = [
    "Why does the sky turn red at sunset but stay blue at noon?",
    "Can you suggest a board game for five people who hate long rules?",
    "My laptop fan gets loud during video calls. Should I worry?",
    "What is the difference between a crocodile and an alligator?",
    "I have to give a toast at a wedding next month. Any advice?",
    "How do I get a red wine stain out of a wool carpet?",
    "Explain compound interest as if I were twelve years old.",
    "Is it better to learn Italian from an app or from a teacher?",
    "What should I pack for a weekend of camping in the mountains?",
    "My basil keeps wilting on the windowsill. What am I doing wrong?",
    "Write a short, polite note that declines a job interview.",
    "How did sailors find their longitude before there were satellites?",
    "I wake at three most nights. What might help me get back to sleep?",
    "Which stretches are good for a stiff neck after a day at a desk?",
    "Are heat pumps any good in a very cold climate?",
    "Give me an idea for a quick dinner with lentils and spinach.",
    "What makes a violin from the eighteenth century so expensive?",
    "How can I teach a puppy to stop jumping up at visitors?",
    "Is there a simple way to back up the photos on my phone?",
    "Why do cats purr, and do lions and tigers do it as well?",
    "I would like to try watercolours. Which brushes do I need?",
    "What causes the tides, and why are there two of them a day?",
    "How often should the tyres of a family car be replaced?",
    "Tell me something surprising about the Roman empire.",
]


def drafts():
    """Each draft, with the value that it asks for if it is about the past."""
    facts = iter(FACTS)
    for number, text in enumerate(NEW_SUBJECTS, 1):
        yield text, None
        if number % 2 == 0 and (fact := next(facts, None)):
            yield fact.question, fact.value
