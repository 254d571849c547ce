-- The blocks of a call's request, as compressed JSON. NULL for a call that has none.
ALTER TABLE calls ADD COLUMN blocks BLOB;

-- Passages are looked up in memory. The database only saves working out their terms again.
DROP TRIGGER passage_message_added;
DROP TRIGGER passage_message_changed;
DROP TRIGGER passage_added;
DROP TRIGGER passage_removed;
DROP TABLE passage_terms;
DROP TABLE passage_queue;
DROP TABLE passages;

CREATE TABLE message_terms (
    message_id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    version    INTEGER NOT NULL,
    terms      TEXT NOT NULL  -- A line for each passage: its file, its number and its terms.
);

CREATE TRIGGER message_terms_outdated AFTER UPDATE OF content ON messages
WHEN old.content != new.content BEGIN
    DELETE FROM message_terms WHERE message_id = new.id;
END;
