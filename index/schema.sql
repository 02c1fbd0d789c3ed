-- Format 1. A box is in the upright original's pixels; an offset is in seconds from a recording's first frame,
-- and is 0 in a picture.

-- Values are JSON: gallery, fingerprint, crops, fps, min_height, revision, rewrites, erasures, wiped, erased_at,
-- problems. A switch of models adds next_model, former_model and first_model, and the tables in switching.py.
-- A large index also has the table in segments.py.
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL UNIQUE,
    recording INTEGER NOT NULL,
    -- When the index first met its present content.
    first_seen REAL NOT NULL,
    -- The index's revision when this row last changed.
    revision INTEGER NOT NULL DEFAULT 0,
    -- As last seen in the gallery.
    size INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL,
    missing INTEGER NOT NULL DEFAULT 0,
    waiting INTEGER NOT NULL DEFAULT 1,
    problem TEXT,
    -- Where and when it starts, before the site's corrections. A local clock is a wall-clock reading.
    camera TEXT NOT NULL,
    clock REAL NOT NULL,
    clock_local INTEGER NOT NULL,
    clock_source TEXT NOT NULL,
    recorded TEXT,
    -- What its rows were made from, and how far they go.
    sha256 TEXT,
    hashed_size INTEGER,
    sampling TEXT,
    complete INTEGER NOT NULL DEFAULT 0,
    resume_s REAL NOT NULL DEFAULT 0,
    searched_s REAL NOT NULL DEFAULT 0,
    duration_s REAL NOT NULL DEFAULT 0,
    gaps TEXT NOT NULL DEFAULT '[]',
    estimated INTEGER NOT NULL DEFAULT 0,
    min_height REAL,
    -- What has expired or was forgotten of it: see erasures.py.
    erased TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX files_by_revision ON files (revision);

-- What was erased of a content, for a file that turns up with it later.
CREATE TABLE forgotten_contents (sha256 TEXT PRIMARY KEY, erased TEXT NOT NULL) WITHOUT ROWID;

-- For files that are indexed later. POSIX times; a NULL camera is every camera.
CREATE TABLE forgotten_periods (camera TEXT, start REAL NOT NULL, end REAL NOT NULL);

CREATE TABLE appearances (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    -- The best scene.
    offset_s REAL NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    -- The box around all its sightings, in shares of the scene.
    reach_x1 REAL NOT NULL, reach_y1 REAL NOT NULL, reach_x2 REAL NOT NULL, reach_y2 REAL NOT NULL,
    still INTEGER NOT NULL,
    rejected INTEGER NOT NULL,
    -- Little-endian fp16, of unit length.
    vector BLOB NOT NULL
);
CREATE INDEX appearances_by_file ON appearances (file, start_s);

CREATE TABLE sightings (
    appearance INTEGER NOT NULL REFERENCES appearances ON DELETE CASCADE,
    offset_s REAL NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    confidence REAL NOT NULL,
    PRIMARY KEY (appearance, offset_s)
) WITHOUT ROWID;

-- One to three for each appearance; rank 0 is from its best scene.
CREATE TABLE crops (
    appearance INTEGER NOT NULL REFERENCES appearances ON DELETE CASCADE,
    rank INTEGER NOT NULL,
    offset_s REAL NOT NULL,
    jpeg BLOB NOT NULL,
    PRIMARY KEY (appearance, rank)
);

-- Appearances seen apart in one scene, and so different people.
CREATE TABLE strangers (
    a INTEGER NOT NULL REFERENCES appearances ON DELETE CASCADE,
    b INTEGER NOT NULL REFERENCES appearances ON DELETE CASCADE,
    PRIMARY KEY (a, b)
) WITHOUT ROWID;
CREATE INDEX strangers_by_b ON strangers (b);

CREATE TABLE accounts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    role TEXT NOT NULL CHECK (role IN ('search', 'handover', 'admin')),
    -- An Argon2id hash.
    password TEXT NOT NULL
);

CREATE TABLE logins (
    -- The SHA-256 of the cookie's.
    token TEXT PRIMARY KEY,
    account INTEGER NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    opened REAL NOT NULL,
    opened_by INTEGER REFERENCES accounts ON DELETE SET NULL,
    -- Its pictures and confirmed hits do not expire.
    held INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE case_crops (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    added REAL NOT NULL,
    added_by INTEGER REFERENCES accounts ON DELETE SET NULL,
    -- Of a copy of an appearance's crop: where it is from.
    file INTEGER REFERENCES files ON DELETE SET NULL,
    offset_s REAL,
    x1 REAL, y1 REAL, x2 REAL, y2 REAL,
    jpeg BLOB NOT NULL
);

-- A log: an appearance's latest mark counts, and a NULL verdict clears it. A mark names a place in a file and not an
-- appearance, so it outlives a new indexing of that file. Its vector keeps it from passing to someone else when the
-- file is overwritten.
CREATE TABLE marks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    offset_s REAL NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    verdict TEXT CHECK (verdict IN ('confirmed', 'rejected')),
    vector BLOB NOT NULL
);
