-- A message's text as it is indexed: folded, with a space around each Chinese or Japanese
-- character. Python writes it, so triggers only queue the message.
CREATE TABLE search_text (
    message_id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    text       TEXT NOT NULL
);
CREATE TABLE search_queue (
    message_id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE
);

-- Two indexes, since a half-typed word is no prefix of its stem: "runni" is not in "run".
CREATE VIRTUAL TABLE search_words USING fts5 (
    text, content = search_text, content_rowid = message_id, prefix = '1 2',
    tokenize = "unicode61 categories 'L* N* M*'"
);
CREATE VIRTUAL TABLE search_stems USING fts5 (
    text, content = search_text, content_rowid = message_id,
    tokenize = "porter unicode61 categories 'L* N* M*'"
);

CREATE TABLE embeddings (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    message_id INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    model      TEXT NOT NULL,
    vector     BLOB NOT NULL,  -- little-endian 16-bit floats, of length one
    UNIQUE (message_id, model)
);

CREATE TRIGGER search_text_added AFTER INSERT ON search_text BEGIN
    INSERT INTO search_words (rowid, text) VALUES (new.message_id, new.text);
    INSERT INTO search_stems (rowid, text) VALUES (new.message_id, new.text);
END;
CREATE TRIGGER search_text_removed AFTER DELETE ON search_text BEGIN
    INSERT INTO search_words (search_words, rowid, text) VALUES ('delete', old.message_id, old.text);
    INSERT INTO search_stems (search_stems, rowid, text) VALUES ('delete', old.message_id, old.text);
END;

CREATE TRIGGER search_message_added AFTER INSERT ON messages
WHEN new.state != 'streaming' BEGIN
    INSERT INTO search_queue VALUES (new.id);
END;
CREATE TRIGGER search_message_changed AFTER UPDATE OF content, state ON messages
WHEN new.state != 'streaming' AND (old.state = 'streaming' OR old.content != new.content) BEGIN
    DELETE FROM search_text WHERE message_id = new.id;
    DELETE FROM embeddings WHERE message_id = new.id;
    INSERT OR IGNORE INTO search_queue VALUES (new.id);
END;

INSERT INTO search_queue SELECT id FROM messages WHERE state != 'streaming';
