-- Sessions whose events are in the store while the session is not: it was deleted, or is still being imported.
create table loose_events (
    session_id text primary key,
    importer text                           -- a lock; the events stay for as long as it is held
);

-- On a full disk, `prune` may empty the search index to make room. It then fills it again, newest event first.
create table search_backlog (
    up_to integer not null                  -- no event with this id or a lower one is in the index
);
