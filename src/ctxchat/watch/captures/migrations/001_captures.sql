CREATE TABLE captures (
  id INTEGER PRIMARY KEY AUTOINCREMENT, started REAL NOT NULL, server TEXT, program TEXT);

-- `facts` is the exchange without its bodies. The columns after it hold keys of blobs.
CREATE TABLE calls (
  capture INTEGER NOT NULL, id INTEGER NOT NULL, findings INTEGER NOT NULL DEFAULT 0,
  facts BLOB NOT NULL, body BLOB NOT NULL, forwarded BLOB, answer BLOB NOT NULL, report BLOB,
  UNIQUE (capture, id));

-- The parts of the blobs, and how often each is used. `blobs.py` explains them.
CREATE TABLE nodes (hash BLOB NOT NULL UNIQUE, is_leaf INTEGER NOT NULL, data BLOB);
CREATE TABLE uses (hash BLOB PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
