from ctxchat.chat.workspace import Workspace
from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness.chats import session_with, small_talk


async def test_a_model_on_the_server_recalls_a_message_that_shares_no_word(
    ollama_url, smol, minilm
):
    said = "The puppy chewed through my sneakers."
    config = Config(Settings(model=smol, strategy="recall", budget=300), host=ollama_url)
    workspace = await Workspace.open(Paths.find(), config)
    try:
        session = await session_with(workspace, [*small_talk(4), said, "Oh no.", *small_talk(12)])
        draft = Draft("Which shoes did our dog ruin?")
        assert said not in (await session.settled_plan(draft)).prompt
        await session.change(embed_model=minilm)
        plan = await session.settled_plan(draft)
        assert said in plan.prompt and plan.tokens <= 300
    finally:
        await workspace.close()
