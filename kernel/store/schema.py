"""The file format. Each entry of `MIGRATIONS` takes a store one version up, and is never edited again."""

APPLICATION_ID = int.from_bytes(b"PgFt")

_VERSION_1 = (
    """CREATE TABLE memories (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- Insertion order. Never reused.
        scope TEXT NOT NULL,
        chain INTEGER,     -- Shared by the versions of one memory. NULL until it has a second.
        position INTEGER,  -- A message's place in its session, from 0. Its versions share it.
        at REAL NOT NULL,  -- When said, or else stored, in Unix seconds.
        expires REAL,      -- When it becomes invisible, in Unix seconds.
        refused INTEGER NOT NULL,
        digest INTEGER NOT NULL,  -- Of the content, ignoring case and spacing. Finds duplicates.
        salt BLOB NOT NULL,       -- The key of its fingerprint in the audit log. Erased with it.

        -- The fields of Memory. The long ones come last, so that a filter reads no overflow page.
        id TEXT NOT NULL, timestamp TEXT NOT NULL, type TEXT NOT NULL, subtype TEXT, subject TEXT,
        speaker TEXT, session_id TEXT, source TEXT, source_timestamp TEXT, source_role TEXT,
        confidence REAL NOT NULL, status TEXT NOT NULL, supersedes TEXT, kind TEXT NOT NULL,
        expires_at TEXT, jurisdiction TEXT, pinned INTEGER NOT NULL,
        metadata TEXT NOT NULL, content TEXT NOT NULL, source_text TEXT,
        UNIQUE (scope, id)
    )""",
    "CREATE INDEX memories_by_scope ON memories (scope)",
    "CREATE INDEX memories_by_place ON memories (scope, session_id, position)",
    "CREATE INDEX memories_by_time ON memories (scope, at)",
    "CREATE INDEX memories_by_digest ON memories (scope, digest)",
    "CREATE INDEX memories_by_chain ON memories (chain) WHERE chain IS NOT NULL",
    "CREATE INDEX memories_by_expiry ON memories (scope, expires) WHERE expires IS NOT NULL",
    "CREATE INDEX memories_always_loaded ON memories (scope) WHERE pinned OR type = 'identity'",
    """CREATE TABLE links (  -- Memory `seq` was formed from the one whose id is `target`.
        seq INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
        target TEXT NOT NULL, scope TEXT NOT NULL,
        PRIMARY KEY (seq, target)
    ) WITHOUT ROWID""",
    "CREATE INDEX links_by_target ON links (scope, target)",
    """CREATE TABLE marks (  -- What forming has done with a message.
        seq INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE, mark TEXT NOT NULL,
        PRIMARY KEY (seq, mark)
    ) WITHOUT ROWID""",
    """CREATE TABLE scopes (  -- Counters that only rise.
        scope TEXT PRIMARY KEY,
        writes INTEGER NOT NULL DEFAULT 0,    -- Any change.
        rewrites INTEGER NOT NULL DEFAULT 0,  -- A row was superseded or removed.
        erasures INTEGER NOT NULL DEFAULT 0,  -- Erasures begun...
        scrubbed INTEGER NOT NULL DEFAULT 0   -- ...and how many of them have left the files.
    ) WITHOUT ROWID""",
    """CREATE TABLE audit (
        entry INTEGER PRIMARY KEY, scope TEXT NOT NULL, time TEXT NOT NULL, action TEXT NOT NULL,
        id TEXT, old TEXT, new TEXT,
        imported INTEGER NOT NULL  -- It came with an export, and tells of another store.
    )""",
    "CREATE INDEX audit_by_scope ON audit (scope, id)",
    """CREATE TRIGGER audit_is_not_updated BEFORE UPDATE ON audit
       BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END""",
    """CREATE TRIGGER audit_is_not_deleted BEFORE DELETE ON audit
       BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END""",
)

# The search index, which all scopes share. `index_upgrade.py` fills it from format 1's tables.
_VERSION_2 = (
    """CREATE TABLE index_scopes (
        number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, generation BLOB NOT NULL
    )""",
    # The words come ready split, and the ranker needs no positions.
    "CREATE VIRTUAL TABLE index_words USING fts5(words, tokenize='porter ascii', detail=none, columnsize=0)",
    """CREATE VIRTUAL TABLE index_passages
       USING fts5(words, tokenize='porter ascii', detail=none, columnsize=0)""",
    """CREATE TABLE index_traits (
        scope INTEGER, seq INTEGER,
        voice INTEGER,  -- Shared by the statements of one speaker, and NULL for other memories.
        record BLOB NOT NULL,
        PRIMARY KEY (scope, seq)
    ) WITHOUT ROWID""",
    """CREATE TABLE index_spaces (
        space INTEGER PRIMARY KEY AUTOINCREMENT, scope INTEGER, embedder TEXT, probe BLOB
    )""",
    "CREATE INDEX index_spaces_by_scope ON index_spaces (scope)",
    """CREATE TABLE index_vectors (
        space INTEGER, seq INTEGER, vector BLOB, PRIMARY KEY (space, seq)
    ) WITHOUT ROWID""",
)

_VERSION_3 = (
    # Format 2 made these two when it first needed them.
    """CREATE TABLE IF NOT EXISTS media (
        seq INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
        name TEXT NOT NULL UNIQUE, type TEXT NOT NULL, data BLOB NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS backups (  -- Where copies went, so that an erasure can name them.
        path TEXT PRIMARY KEY,
        scope TEXT,  -- NULL for the whole store.
        entry INTEGER NOT NULL  -- The last one in the audit log at the time.
    )""",
    """CREATE TABLE files (  -- In a backup: the files of `<store>.tunes`, in parts.
        path TEXT NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (path, part)
    )""",
    """CREATE TABLE offers (  -- Lists that wait for the user's answer. They name rows, and hold no text.
        id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, chat TEXT, record TEXT NOT NULL
    )""",
    """CREATE TABLE prompts (  -- What the model was given for the latest replies.
        seq INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
        scope TEXT NOT NULL, record TEXT NOT NULL
    )""",
    "CREATE INDEX prompts_by_scope ON prompts (scope)",
    """CREATE TABLE waiting (  -- Accepted turns that have not run yet.
        id TEXT PRIMARY KEY, scope TEXT NOT NULL, said_at TEXT NOT NULL, request TEXT NOT NULL
    )""",
    "CREATE TABLE erased_shapes (shape INTEGER PRIMARY KEY)",  # See `shapes.py`.
    "CREATE INDEX memories_not_messages ON memories (scope) WHERE type != 'message'",
    # The format that the file had before this migration: 0 for a new one.
    "CREATE TABLE origin AS SELECT user_version AS format FROM pragma_user_version",
    # A forgotten scope's entries go under its alias.
    "DROP TRIGGER audit_is_not_updated",
    """CREATE TRIGGER audit_is_not_updated
       BEFORE UPDATE OF entry, time, action, id, old, new, imported ON audit
       BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END""",
    "DELETE FROM index_traits",  # `index_upgrade.py` describes and splits each memory anew.
    "ALTER TABLE index_traits DROP COLUMN voice",
)

MIGRATIONS: list[tuple[str, ...]] = [_VERSION_1, _VERSION_2, _VERSION_3]
