-- What the user has decided about a server's tool in one chat. It is never exported or imported.
CREATE TABLE tool_marks (
    chat_id TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    mark    TEXT NOT NULL,  -- off, pinned or allowed
    tool    TEXT NOT NULL,  -- server/tool
    PRIMARY KEY (chat_id, mark, tool)
) WITHOUT ROWID;
