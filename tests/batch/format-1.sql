-- A results database of format 1. Never edit this: it stands for the files that users already have.
PRAGMA application_id = 1464100212;
PRAGMA user_version = 1;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE images (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, status TEXT NOT NULL DEFAULT 'pending',
    error TEXT, width INTEGER, height INTEGER, bytes INTEGER NOT NULL, stamp TEXT, archive TEXT, archive_offset INTEGER);
CREATE TABLE detections (image_id INTEGER NOT NULL, rank INTEGER NOT NULL, label TEXT NOT NULL, view TEXT NOT NULL,
    azimuth REAL, confidence REAL NOT NULL, score REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL,
    y2 REAL NOT NULL, PRIMARY KEY (image_id, rank)) WITHOUT ROWID;
INSERT INTO meta VALUES ('settings', '{}'), ('models', '[
    {"fingerprint": "01", "label": "face", "views": ["frontal", "profile-left", "profile-right"]},
    {"fingerprint": "02", "label": "car", "views": ["side-right"]}]');
INSERT INTO images VALUES
    (1, '/photos/a.jpg', 'done', NULL, 640, 480, 9000, '1', NULL, NULL),
    (2, '/photos/b.zip!/b.jpg', 'done', NULL, 640, 480, 9000, '2', '/photos/b.zip', 0),
    (3, '/photos/c.jpg', 'failed', '/photos/c.jpg: the file is empty', NULL, NULL, 0, '3', NULL, NULL),
    (4, '/photos/d.jpg', 'pending', NULL, NULL, NULL, 9000, '4', NULL, NULL);
INSERT INTO detections VALUES
    (1, 0, 'face', 'frontal', NULL, 0.9, 9, 10, 20, 50, 70),
    (1, 1, 'face', 'profile-left', NULL, 0.6, 6, 110, 20, 150, 70),
    (2, 0, 'face', 'profile-right', NULL, 0.8, 8, 10, 20, 50, 70),
    (2, 1, 'car', 'side-right', 90, 0.7, 7, 100, 200, 400, 300);
