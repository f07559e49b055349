-- Format 1. A release that changes it raises user_version, and still opens every earlier one.
BEGIN IMMEDIATE;
PRAGMA application_id = 0x57446574;
PRAGMA user_version = 1;

CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,  -- an absolute path, a URL, or ARCHIVE!/MEMBER
    status TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'done', 'failed')),
    error TEXT,
    width INTEGER,
    height INTEGER,
    bytes INTEGER NOT NULL,
    stamp TEXT,  -- modification time, CRC or ETag; NULL for a source that could not be listed
    archive TEXT,
    archive_offset INTEGER
);

CREATE TABLE detections (
    image_id INTEGER NOT NULL REFERENCES images (id),
    rank INTEGER NOT NULL,  -- 0 for the image's most confident
    label TEXT NOT NULL,
    view TEXT NOT NULL,
    azimuth REAL,
    confidence REAL NOT NULL,
    score REAL NOT NULL,
    x1 REAL NOT NULL,
    y1 REAL NOT NULL,
    x2 REAL NOT NULL,
    y2 REAL NOT NULL,
    PRIMARY KEY (image_id, rank)
) WITHOUT ROWID;
COMMIT;
