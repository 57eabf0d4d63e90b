-- What the hub has learned of each cabinet's motors and coil. It can all be dropped, and is then learned again.
CREATE TABLE wear (
    cabinet BIGINT PRIMARY KEY,
    strand BIGINT NOT NULL, -- with `seq`, the last entry that has been read
    seq BIGINT NOT NULL,
    site BIGINT NOT NULL, -- with `prize`, what the coil's history is for; 0 is no site
    prize TEXT NOT NULL,
    worn TEXT NOT NULL, -- as JSON: the parts that need service
    history TEXT NOT NULL -- as JSON
);
CREATE INDEX wear_worn ON wear (cabinet) WHERE worn <> '[]';
