-- A file that was too large to send whole, and goes as the passages that bear on each draft.
ALTER TABLE attachments ADD COLUMN as_passages INTEGER NOT NULL DEFAULT 0;
