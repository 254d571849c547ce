-- A chat may have several drafts, one for each ctxchat that had it open. A writer changes a row only
-- if its revision is the one that it last saw. `chats.draft` goes on holding the text of them all.
CREATE TABLE drafts (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id  TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    revision INTEGER NOT NULL DEFAULT 0,
    text     TEXT NOT NULL
);
CREATE INDEX drafts_chat ON drafts (chat_id);

CREATE TABLE draft_attachments (
    id          INTEGER PRIMARY KEY,
    draft_id    INTEGER NOT NULL REFERENCES drafts ON DELETE CASCADE,
    name        TEXT NOT NULL,
    kind        TEXT NOT NULL,
    as_passages INTEGER NOT NULL,
    content     TEXT NOT NULL
);
CREATE INDEX draft_attachments_draft ON draft_attachments (draft_id);

-- An imported chat may bring a draft.
CREATE TRIGGER draft_imported AFTER INSERT ON chats WHEN new.draft != '' BEGIN
    INSERT INTO drafts (chat_id, text) VALUES (new.id, new.draft);
END;

INSERT INTO drafts (chat_id, text) SELECT id, draft FROM chats WHERE draft != '';
