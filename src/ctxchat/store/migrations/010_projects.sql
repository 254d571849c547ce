-- A project is a name that chats share. It is empty for a chat outside any.
ALTER TABLE chats ADD COLUMN project TEXT NOT NULL DEFAULT '' COLLATE NOCASE;
CREATE INDEX chats_project ON chats (project);

-- With `name` and `head_id`, this tells whether a copy of the chat's branch is out of date.
ALTER TABLE chats ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER chat_revised AFTER UPDATE OF excluded, state ON messages
WHEN old.excluded != new.excluded OR old.state != new.state BEGIN
    UPDATE chats SET revision = revision + 1 WHERE id = new.chat_id;
END;

-- The notes of /remember. One with an empty project is for every chat.
CREATE TABLE shared_notes (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL COLLATE NOCASE,
    text    TEXT NOT NULL,
    UNIQUE (project, text)
);

-- The remote hosts and cloud models that may get a project's chats and notes.
CREATE TABLE approved_destinations (
    project     TEXT NOT NULL COLLATE NOCASE,
    destination TEXT NOT NULL,
    UNIQUE (project, destination)
);

-- JSON: for each message of another chat that the request quotes, its id and its chat's id.
ALTER TABLE calls ADD COLUMN quoted TEXT;
CREATE INDEX calls_quoting ON calls (chat_id) WHERE quoted IS NOT NULL;
