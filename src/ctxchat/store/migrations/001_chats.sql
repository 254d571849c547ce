CREATE TABLE chats (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    named    INTEGER NOT NULL DEFAULT 0,
    settings TEXT NOT NULL DEFAULT '{}',
    head_id  INTEGER,
    draft    TEXT NOT NULL DEFAULT '',
    -- A fingerprint of an imported chat, so that a second import finds it.
    origin   TEXT,
    created  REAL NOT NULL,
    updated  REAL NOT NULL
);
CREATE INDEX chats_origin ON chats (origin) WHERE origin IS NOT NULL;

-- A request body is cut into pieces, one a message, each stored once. A link is a piece and all
-- that came before it, so a request that extends another adds only its new messages.
CREATE TABLE pieces (
    id      INTEGER PRIMARY KEY,
    chat_id TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    hash    BLOB NOT NULL,
    data    BLOB NOT NULL,
    UNIQUE (chat_id, hash)
);
CREATE TABLE links (
    id       INTEGER PRIMARY KEY,
    piece_id INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE,
    previous INTEGER NOT NULL,
    UNIQUE (piece_id, previous)
);
CREATE TABLE calls (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id  TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    kind     TEXT NOT NULL,
    path     TEXT NOT NULL,
    model    TEXT NOT NULL,
    strategy TEXT NOT NULL,
    num_ctx  INTEGER NOT NULL,
    link_id  INTEGER NOT NULL,
    usage    TEXT NOT NULL DEFAULT '{}',
    created  REAL NOT NULL
);
CREATE INDEX calls_chat ON calls (chat_id);

-- A parent's id is always smaller than its children's, and an id is never used twice.
CREATE TABLE messages (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id   TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    parent_id INTEGER REFERENCES messages DEFERRABLE INITIALLY DEFERRED,
    role      TEXT NOT NULL CHECK (role IN ('user', 'assistant')),
    state     TEXT NOT NULL DEFAULT 'complete',
    pinned    INTEGER NOT NULL DEFAULT 0,
    excluded  INTEGER NOT NULL DEFAULT 0,
    model     TEXT,
    strategy  TEXT,
    call_id   INTEGER REFERENCES calls ON DELETE SET NULL,
    created   REAL NOT NULL,
    content   TEXT NOT NULL,
    thinking  TEXT NOT NULL DEFAULT ''
);
CREATE INDEX messages_chat ON messages (chat_id);
CREATE INDEX messages_parent ON messages (parent_id);
CREATE INDEX messages_call ON messages (call_id) WHERE call_id IS NOT NULL;

CREATE TABLE attachments (
    id         INTEGER PRIMARY KEY,
    message_id INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    name       TEXT NOT NULL,
    kind       TEXT NOT NULL,
    content    TEXT NOT NULL
);
CREATE INDEX attachments_message ON attachments (message_id);

CREATE TABLE notes (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    text    TEXT NOT NULL
);
CREATE INDEX notes_chat ON notes (chat_id);

CREATE TABLE summaries (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id  TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    last_id  INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    gist     TEXT NOT NULL,
    facts    TEXT NOT NULL,  -- JSON: [[turn, text, weight], ...]
    edit     TEXT NOT NULL,
    source   TEXT NOT NULL,
    remark   TEXT NOT NULL,
    left_out TEXT NOT NULL,  -- JSON: the ids of the messages that were excluded
    retired  INTEGER NOT NULL DEFAULT 0,
    created  REAL NOT NULL
);
CREATE INDEX summaries_chat ON summaries (chat_id);
CREATE INDEX summaries_last ON summaries (last_id);

CREATE TABLE token_counts (
    message_id INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    meter      TEXT NOT NULL,
    tokens     INTEGER NOT NULL,
    PRIMARY KEY (message_id, meter)
) WITHOUT ROWID;

-- Small things to remember between runs: the last model, the theme, measured speeds.
CREATE TABLE memos (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
