-- A vector for each passage, in place of one for each message. They are made again on demand.
DROP TRIGGER search_message_changed;
DROP TABLE embeddings;

CREATE TABLE passage_vectors (
    message_id INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    model      TEXT NOT NULL,
    version    INTEGER NOT NULL,  -- Of the way that texts are cut into passages.
    file       INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    digest     BLOB NOT NULL,  -- Of the passage's text.
    vector     BLOB NOT NULL,  -- A signed byte for each number.
    UNIQUE (message_id, model, file, number)
);
CREATE INDEX passage_vectors_by_text ON passage_vectors (digest);

CREATE TRIGGER search_message_changed AFTER UPDATE OF content, state ON messages
WHEN new.state != 'streaming' AND (old.state = 'streaming' OR old.content != new.content) BEGIN
    DELETE FROM search_text WHERE message_id = new.id;
    DELETE FROM passage_vectors WHERE message_id = new.id;
    INSERT OR IGNORE INTO search_queue VALUES (new.id);
END;
