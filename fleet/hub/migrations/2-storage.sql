-- Old entries that the hub has moved out of `entries`. A strand's blocks hold its first entries, with no gap.
CREATE TABLE entry_blocks (
    strand BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    lines BLOB NOT NULL, -- src/store/blocks.rs has the format
    PRIMARY KEY (strand, last_seq)
);
