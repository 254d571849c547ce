"""An endless, repeatable chat of short turns, no two alike."""

import random

TOPICS = [
    *("the vegetable garden", "a sailing trip", "the pottery class", "my old bicycle"),
    *("sourdough bread", "a small telescope", "the chess club", "the kitchen shelves"),
    *("a walking holiday", "the spare room", "piano practice", "the office move"),
]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
QUESTIONS = [
    "I have been thinking about {topic} again. Where would you start?",
    "My budget for {topic} is {number} euros. What should I spend it on first?",
    "What do beginners usually get wrong about {topic}, and why does it matter?",
    "I only have {day} free for {topic}. How should I plan the day?",
    "Thanks, that helps. Can you give me one more tip about {topic}?",
    "How would you explain {topic} to someone who has never heard of it?",
    "Is it worth asking for help with {topic}, or can it be done alone?",
]
SENTENCES = [
    "Start small with {topic} and write down what works.",
    "Set aside about {number} minutes on {day} and keep to it.",
    "Most of the trouble with {topic} comes from hurrying.",
    "Borrow what you can before you buy anything new.",
    "A short list made the evening before saves a lot of time.",
    "Ask someone who has done it what they would change.",
    "Look at the result again on {day}, with fresh eyes.",
]


def question(turn):
    return _said(turn, QUESTIONS, 1)


def answer(turn, sentences=2):
    return _said(turn, SENTENCES, sentences)


def _said(turn, forms, count):
    chance = random.Random(turn)
    topic = chance.choice(TOPICS)
    return " ".join(
        form.format(topic=topic, day=chance.choice(DAYS), number=chance.randrange(20, 900))
        for form in chance.choices(forms, k=count)
    )
