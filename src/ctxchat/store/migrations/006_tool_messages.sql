-- Tool calls, and their results as messages with the role 'tool'.
--
-- SQLite widens a CHECK only by copying the table, or by an edit of sqlite_master that Apple's build
-- forbids. So the checked column stays, as the side of the turn that a message is on, and the role
-- is computed. No row is read or written, and keys, triggers and the id sequence are untouched.
ALTER TABLE messages RENAME COLUMN role TO side;
ALTER TABLE messages ADD COLUMN tool_calls TEXT;  -- JSON: [{"name", "arguments", "id"}, ...]
-- NULL unless the message is a result, which is on the assistant's side. '' if the name is unknown.
ALTER TABLE messages ADD COLUMN tool_name TEXT;
ALTER TABLE messages ADD COLUMN tool_call_id TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN role TEXT AS (CASE WHEN tool_name IS NULL THEN side ELSE 'tool' END);
