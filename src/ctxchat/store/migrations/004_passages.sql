-- Recall looks up passages, where it looked up whole messages by their stems.
DROP TRIGGER search_text_added;
DROP TRIGGER search_text_removed;
DROP TABLE search_stems;
CREATE TRIGGER search_text_added AFTER INSERT ON search_text BEGIN
    INSERT INTO search_words (rowid, text) VALUES (new.message_id, new.text);
END;
CREATE TRIGGER search_text_removed AFTER DELETE ON search_text BEGIN
    INSERT INTO search_words (search_words, rowid, text) VALUES ('delete', old.message_id, old.text);
END;

-- A passage is a part of a message's text (file 0) or of its nth attachment. Python cuts them and
-- writes their terms, so triggers only queue the message. The chat's id is one of the terms.
CREATE TABLE passages (
    id         INTEGER PRIMARY KEY,
    message_id INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    file       INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    length     INTEGER NOT NULL,
    terms      TEXT NOT NULL
);
CREATE INDEX passages_message ON passages (message_id, length);
CREATE VIRTUAL TABLE passage_terms USING fts5 (
    terms, content = passages, content_rowid = id, tokenize = ascii, detail = none, columnsize = 0
);
CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO passage_terms (rowid, terms) VALUES (new.id, new.terms);
END;
CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    INSERT INTO passage_terms (passage_terms, rowid, terms) VALUES ('delete', old.id, old.terms);
END;

CREATE TABLE passage_queue (
    message_id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    chat_id    TEXT NOT NULL
);
CREATE INDEX passage_queue_chat ON passage_queue (chat_id);
CREATE TRIGGER passage_message_added AFTER INSERT ON messages
WHEN new.state != 'streaming' BEGIN
    INSERT INTO passage_queue VALUES (new.id, new.chat_id);
END;
CREATE TRIGGER passage_message_changed AFTER UPDATE OF content, state ON messages
WHEN new.state != 'streaming' AND (old.state = 'streaming' OR old.content != new.content) BEGIN
    INSERT OR IGNORE INTO passage_queue VALUES (new.id, new.chat_id);
END;

INSERT INTO passage_queue SELECT id, chat_id FROM messages WHERE state != 'streaming';
