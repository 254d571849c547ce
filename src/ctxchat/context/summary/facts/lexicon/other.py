"""The first person in a few more languages. Their facts rest on that and on the shape of words."""

WORDS = {
    "self": "je j'ai j'habite nous ich wir eu io noi ik я мы меня мне 私 僕 저는 나는",
    "own": """mon ma mes notre mein meine meinen meinem meiner unser unsere meu minha meus
        minhas nosso nossa mio mia miei nostro nostra mijn мой моя моё мои мою моего наш наша
        私の 僕の""",
    "thanks": """merci bonjour danke hallo obrigado obrigada olá grazie ciao спасибо привет
        ありがとう""",
    "passing": "aujourd'hui hier heute gestern hoje ontem oggi ieri сегодня вчера 今日 昨日",
}
