-- A summary that one call's own settings caused, such as `preview --budget 260`, is stored retired,
-- so that it never holds for the chat. Its scope names those settings, for a call that repeats them.
ALTER TABLE summaries ADD COLUMN scope TEXT;
